import cv2
import numpy as np
import pytest
import torch

from clearway.datasets.recordings.site import Site
from clearway.datasets.recordings.sorting import hold_out
from clearway.evaluation.recordings import likeness
from clearway.evaluation.recordings.cases import recording_cases
from clearway.evaluation.recordings.proof import left_out, prove
from clearway.evaluation.recordings.report import report_page
from clearway_models.simulation.settings import Synthesis
from sites import DISTANCE, read, view, write_site

CPU, SITE = torch.device("cpu"), Site(views={}, noise=1, synthesis=Synthesis())


def is_foggy(rgb):
    return rgb[-60:].std() < 0.75 * view()[-60:].std()


def dehazing(density):
    def restore(rgb):
        through = np.exp(-density * DISTANCE).clip(0.3)
        result = ((rgb - 190.0) / through + 190).clip(0, 255).astype(np.uint8)
        return result if is_foggy(rgb) else rgb

    return restore


def painting(rgb):
    return cv2.addWeighted(dehazing(0.6)(rgb), 0.8, view(), 0.2, 0) if is_foggy(rgb) else rgb


def smoothing(rgb):
    return dehazing(0.6)(cv2.medianBlur(rgb, 21)) if is_foggy(rgb) else rgb


def darkening(rgb):
    return (0.9 * dehazing(0.6)(rgb)).astype(np.uint8)


def held_out(folder):
    frames = read(folder).frames
    hold_out(frames)
    return frames, recording_cases(str(folder), frames, [each for each in frames if each.held_out])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return held_out(write_site(tmp_path_factory.mktemp("site")))[1]


@pytest.mark.parametrize(
    ("model", "failure"),
    [
        (dehazing(0.6), None),
        (dehazing(0.05), "main metric"),
        (painting, "no painting from memory"),
        (smoothing, "faint objects"),
        (darkening, "clear frames"),
    ],
)
def test_each_gate_stops_the_model_that_it_is_for(data, model, failure):
    proof = prove({"mine": model, "default": dehazing(0.15)}, data, CPU)
    failed = [gate.name for gate in proof.gates if not gate.passed]
    assert failure in failed if failure else not failed
    assert proof.outcome == ("not better" if failure else "better")


def test_structure_ignores_the_light_and_what_has_moved(data):
    pictures = next(data.cases()).read()
    dimmed = (0.75 * pictures.truth).astype(np.uint8)
    assert (
        likeness.structure(dimmed, pictures)
        > 0.98
        > 0.6
        > likeness.structure(pictures.input, pictures)
    )
    plate = np.full_like(pictures.truth, 120)
    scene = likeness.View(plate, [], 0 * pictures.marks > 0, np.ones((4, 4)), [], 1)
    with_ship = cv2.rectangle(plate.copy(), (100, 100), (112, 110), (20, 20, 20), -1)
    judged = likeness.judged_pixels(with_ship, scene)
    assert not judged[100:111, 100:113].any() and judged[:60].all()


@pytest.mark.parametrize(
    ("foggy_days", "clear_days", "note"),
    [((), 3, "No frame is foggy"), ((4,), 0, "No frame is clear")],
)
def test_without_real_pairs_a_model_is_unproven_and_the_page_says_why(
    tmp_path, foggy_days, clear_days, note
):
    frames, data = held_out(write_site(tmp_path / "<b>", foggy_days, clear_days))
    models = {"mine": dehazing(0.6), "default": dehazing(0.15)}
    proof = prove(models, data, CPU)
    assert proof.outcome == "unproven"
    page = report_page(proof, models, frames, SITE, left_out(frames, data, SITE, 0, [])).decode()
    assert note in page and "is unproven" in page and "&lt;b&gt;" in page
    assert 'alt="adapted"' in page


def test_the_page_leads_with_the_verdict_and_fits_a_phone(data, page, tmp_path):
    models = {"mine": painting, "default": dehazing(0.15)}
    report = report_page(prove(models, data, CPU), models, data.clear, SITE, [])
    (tmp_path / "report.html").write_bytes(report)
    page.set_viewport_size({"width": 380, "height": 800})
    page.goto((tmp_path / "report.html").as_uri())
    assert "does not beat the shipped model" in page.locator("h2").first.inner_text()
    assert "painting from memory" in page.locator(".verdict").inner_text()
    assert page.locator(".stage b").all_inner_texts()[:2] == ["before", "adapted"]
    assert page.locator(".stage .right text", has_text="% back").count() == 4
    assert page.evaluate("document.documentElement.scrollWidth") <= 380
