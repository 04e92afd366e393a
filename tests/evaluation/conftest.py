import shutil

import pytest
from playwright.sync_api import sync_playwright

from evaluation.samples import write_detector


@pytest.fixture(scope="session")
def detector(tmp_path_factory):
    return write_detector(tmp_path_factory.mktemp("detector"))


@pytest.fixture(scope="module")
def browser():
    flags = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


@pytest.fixture
def page(browser):
    """An offline page. Any script error or request for another file fails the test."""
    with browser.new_context(offline=True) as context:
        page, faults, requests = context.new_page(), [], set()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: line.type == "error" and faults.append(line.text))
        page.on("request", lambda request: requests.add(request.url))
        yield page
    assert not faults
    assert len({url for url in requests if not url.startswith(("data:", "blob:"))}) == 1
