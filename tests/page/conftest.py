"""Fixtures for the tests of the web page, which run in Chromium against the real daemon."""

import pytest

from support.browser import Page, start_browser


@pytest.fixture(scope="session")
def browser():
    with start_browser() as driver:
        yield driver


@pytest.fixture
def visit(browser, serve):
    """Gives the page at a URL. It is left before the daemons stop, with no script having failed."""
    page = Page(browser)

    def at(url):
        page.base = url
        return page

    yield at
    complaints = page.complaints()
    browser.get("about:blank")
    page.reset_window()
    assert not complaints


@pytest.fixture
def page(visit, daemon):
    return visit(daemon.http_url)
