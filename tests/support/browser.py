"""Drives the web page in Debian's Chromium."""

import contextlib
import os
import shutil
import urllib.parse

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from support.polling import eventually
from support.programs import environment

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--hide-scrollbars",
    # The browser talks to the daemon under test, and to nobody else.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    # Containers seldom grant what the sandbox needs.
    "--no-sandbox",
]


@contextlib.contextmanager
def start_browser():
    options = webdriver.ChromeOptions()
    for flag in FLAGS:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    options.ignore_local_proxy_environment_variables()
    driver_path = shutil.which("chromedriver")
    assert driver_path, "install chromium-driver"
    service = Service(driver_path, env=environment())
    with webdriver.Chrome(service=service, options=options) as driver:
        Page(driver).reset_window()
        yield driver


def fragment(view, **parameters):
    encoded = {key: os.fsencode(str(value)) for key, value in parameters.items()}
    query = urllib.parse.urlencode(encoded, quote_via=urllib.parse.quote, safe="/")
    return f"#{view}?{query}" if query else f"#{view}"


class Page:
    """Lookups wait for what they look for, since the page fills itself in as replies arrive."""

    def __init__(self, driver, base=None):
        self.driver = driver
        self.base = base

    def open(self, view, **parameters):
        self.driver.get(f"{self.base}/{fragment(view, **parameters)}")

    @property
    def fragment(self):
        return self.run("return location.hash")

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def each(self, selector, expression):
        """The value of a JavaScript expression in `e`, for each element that is on show."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(f"return {found}.map(e => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def expect(self, selector, wanted, expression="e.textContent"):
        """Waits for a list of values, or for a string to be part of one of them."""

        def matches(got):
            return got == wanted if isinstance(wanted, list) else any(wanted in g for g in got)

        try:
            eventually(lambda: matches(self.each(selector, expression)), selector)
        except TimeoutError:
            got = self.each(selector, expression)
            assert matches(got), f"{selector} has {got!r:.500}: {self.texts('main')!r:.1000}"

    def find(self, selector):
        return eventually(lambda: self.driver.find_elements(By.CSS_SELECTOR, selector), selector)[0]

    def click(self, label):
        """Clicks the link or button with that text or ARIA label."""

        def look():
            labels = "[e.ariaLabel ?? e.textContent, e]"
            found = self.each("a, button:enabled", labels)
            return [element for text, element in found if text == label]

        eventually(look, f"something called {label!r}")[0].click()

    def type(self, selector, text):
        """Replaces what is in an input."""
        self.find(selector).send_keys(webdriver.Keys.CONTROL, "a", webdriver.Keys.NULL, text)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def set_window(self, width, height, scheme="light", scale=1):
        metrics = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def reset_window(self):
        self.set_window(1200, 800)

    def complaints(self):
        """Uncaught errors and breaches of the content security policy, since the last call."""
        entries = self.driver.get_log("browser")
        return [
            e["message"] for e in entries if e["level"] == "SEVERE" and e["source"] != "network"
        ]
