import json
import signal
import socket
from pathlib import Path

import pytest
import requests
from playwright.sync_api import expect

from clearway.sweeps.dashboard import optuna_server
from cluster.processes import (
    alive,
    assert_all_end,
    family,
    listening_hosts,
    start_clearway,
    wait_for,
)
from evaluation.conftest import browser  # noqa: F401
from support import assert_refused, clearway
from sweeps.sweeps import parent_and_children, trial_at

FREE_PORTS = ("--mlflow-port", 0, "--optuna-port", 0)
WAIT = {"timeout": 120_000}  # Only ends a test that would hang.


def addresses(ui):
    return json.loads(ui.until(lambda: ui.stdout.endswith("\n") and ui.stdout, "its addresses"))


@pytest.fixture
def page(browser):  # noqa: F811
    """A request for anything beyond loopback is held back, and fails the test."""
    outside = []
    with browser.new_context() as context:
        context.route(
            lambda url: not url.startswith("http://127.0.0.1:"),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        context.set_default_timeout(**WAIT)
        yield context.new_page()
    assert not outside


def test_both_dashboards_show_a_sweep_on_loopback_and_stop_cleanly(swept, page):
    parent, _ = parent_and_children(swept.home)
    with start_clearway("ui", *FREE_PORTS, env=swept.env) as ui:
        found = addresses(ui)
        assert found["ray"] == "http://127.0.0.1:8265"
        assert listening_hosts(ui.pid) == {"127.0.0.1"}
        page.goto(found["optuna"])
        expect(page.get_by_text("tiny")).to_be_visible(**WAIT)
        page.goto(f"{found['optuna']}/dashboard/studies/0/trials")
        for state in ("Complete", "Pruned", "Fail"):
            expect(page.get_by_text(state, exact=True).first).to_be_visible(**WAIT)
        run = f"experiments/{parent.info.experiment_id}/runs/{parent.info.run_id}"
        page.goto(f"{found['mlflow']}/#/{run}")
        expect(page.get_by_text("baseline_psnr").first).to_be_visible(**WAIT)
        members = family(ui.pid)
        ui.process.send_signal(signal.SIGINT)
        done = ui.finish()
        assert (done.returncode, done.stderr, alive(members)) == (0, "", [])


def test_an_open_page_follows_a_running_sweep(home, page):
    folder = f"{home}/sweeps/live"
    trial_at(0, 1, 20, state="running").save(folder)
    with optuna_server("127.0.0.1", 0) as address:
        page.goto(f"{address}/dashboard/studies/0/trials")
        expect(page.get_by_text("Running").first).to_be_visible(**WAIT)
        trial_at(0, 1, 20, 21.5).save(folder)
        expect(page.get_by_text("21.5").first).to_be_visible(**WAIT)


def test_a_new_sweep_appears_beside_a_damaged_one(home):
    def names():
        studies = requests.get(f"{address}/api/studies").json()["study_summaries"]
        return [study["study_name"] for study in studies]

    with optuna_server("127.0.0.1", 0) as address:
        assert names() == []
        trial_at(0, 1, 20).save(f"{home}/sweeps/damaged")
        Path(home, "sweeps/damaged/trials/0000/trial.json").write_text("{")
        trial_at(0, 1, 20).save(f"{home}/sweeps/new")
        wait_for(lambda: names() == ["new"], "the sweep")
        assert requests.get(address, headers={"Host": "other.test"}).status_code == 403


@pytest.mark.parametrize("option", ["--mlflow-port", "--optuna-port"])
def test_a_taken_port_is_named(option):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert_refused(clearway("ui", *FREE_PORTS, option, port), f"{option} {port}", "in use")


@pytest.mark.slow
def test_no_server_outlives_a_killed_ui():
    with start_clearway("ui", *FREE_PORTS) as ui:
        mlflow = addresses(ui)["mlflow"]
        assert requests.get(f"{mlflow}/health").ok
        members = family(ui.pid)
        ui.process.kill()
        assert_all_end(members)
