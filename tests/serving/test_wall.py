"""The wall, in a real browser."""

import numpy as np
import pytest
from playwright.sync_api import expect

from clearway.serving import camera
from serving.rig import WebCamera

NAME, TOKEN = '<img src=x onerror="alert(1)">/é', "a-token-of-some-length"
ROW = """canvas => Array.from(canvas.getContext("2d").getImageData(0, 60, 128, 1).data)"""
expect.set_options(timeout=120_000)


@pytest.fixture
def phone(browser):
    with browser.new_context(viewport={"width": 360, "height": 2400}, is_mobile=True) as context:
        page = context.new_page()
        page.faults, page.asked = [], []
        page.on("pageerror", lambda error: page.faults.append(error))
        page.on("request", lambda request: page.asked.append(request.url))
        yield page
        assert not page.faults


def test_the_wall_compares_by_keyboard_and_never_passes_stale_for_live(serve, phone, monkeypatch):
    monkeypatch.setattr(camera, "STALLED_SECONDS", 1)
    monkeypatch.setenv("CLEARWAY_TOKEN", TOKEN)
    with WebCamera() as source, WebCamera(mode="off") as broken:
        cameras = {NAME: {"source": source.url}, "gate": {"source": broken.url}}
        site = serve(cameras, model="dark-channel")
        phone.goto(site.url.replace("//", f"//me:{TOKEN}@"))
        tile, other = phone.locator("section").first, phone.locator("section").last
        expect(tile.locator("h2")).to_have_text(NAME)
        expect(other.locator(".notice")).to_contain_text("This camera is down")
        expect(tile.locator(".state")).to_have_text("Live")
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360

        phone.keyboard.press("Tab")
        shown = {}
        for key in ("Home", "End"):
            phone.keyboard.press(key)
            shown[key] = np.reshape(tile.locator("canvas").evaluate(ROW), (-1, 4))[:, :3].mean()
        assert shown["End"] == pytest.approx(source.pictures(0)[60].mean(), abs=2)
        assert shown["Home"] < shown["End"] - 10

        source.mode = "stalled"
        expect(tile.locator(".notice")).to_contain_text("frozen")
        expect(tile.locator("canvas")).not_to_have_css("filter", "none")
        source.mode = "on"
        expect(tile.locator(".state")).to_have_text("Live")
        site.stop()
        expect(tile.locator(".notice")).to_contain_text("Clearway does not answer")
    assert all(site.url.removeprefix("http://") in url for url in phone.asked)


def test_a_browser_plays_the_stream_but_another_site_gets_nothing(serve, phone):
    with WebCamera() as source, WebCamera(mode="off") as elsewhere:
        site = serve({"a": {"source": source.url}})
        site.more_frames("a")
        show = """url => new Promise(done => Object.assign(new Image(), {
            onload() { done(this.naturalWidth) }, onerror() { done(0) }, src: url }))"""
        phone.goto(site.url)
        assert phone.evaluate(show, f"{site.url}/cameras/a/stream.mjpg") == 128
        phone.goto(f"http://{elsewhere.host}/page")
        assert phone.evaluate(show, f"{site.url}/cameras/a/snapshot.jpg") == 0
        post = "url => fetch(url, {method: 'POST', mode: 'no-cors', body: 'x'}).catch(() => {})"
        phone.evaluate(post, f"{site.url}/restore")
        assert "clearway_restore_request_seconds_count" not in site.get("/metrics").text
