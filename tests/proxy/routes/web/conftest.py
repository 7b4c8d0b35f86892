"""One Chromium for all tests of the web page."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from prompt_layers.language.encoder import loading

expect.set_options(timeout=30_000)


@pytest.fixture(scope="package")
def browser():
    path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if path is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-gpu", "--disable-software-rasterizer"])


@pytest.fixture(scope="package")
def tab(browser, keyed):
    return browser.new_page(base_url=keyed.product.url)


@pytest.fixture
def blank(tab):
    """Signed out. A script's error, or a breach of the content policy, fails the test."""
    faults = []
    listeners = {
        "pageerror": lambda error: faults.append(error),
        "console": lambda message: "Content Security Policy" in message.text and faults.append(message.text),
    }
    tab.context.clear_cookies()
    tab.set_viewport_size({"width": 1200, "height": 800})
    for event, listener in listeners.items():
        tab.on(event, listener)
    yield tab
    for event, listener in listeners.items():
        tab.remove_listener(event, listener)
    assert not faults


@pytest.fixture
def page(blank, keyed, user):
    """Signed in as the user."""
    cookies = keyed.visitor(user.memory("POST", "/links")["url"]).cookies
    blank.context.add_cookies([{"name": name, "value": cookies[name], "url": keyed.product.url} for name in cookies])
    return blank


@pytest.fixture
def encoder():
    """The page uses it only if it is on this machine already."""
    if not loading.is_downloaded():
        loading.load_encoder()
