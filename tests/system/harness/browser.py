"""Headless Chromium, and what a user does to the page."""
import contextlib
import os
import shutil
from urllib.parse import parse_qsl, urlsplit

from selenium import webdriver
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By

from .basics import require, wait_for

ROW_PIXELS = 19


class Browser:
    def __init__(self, folder):
        require(shutil.which("chromium") and shutil.which("chromedriver"), "needs Chromium")
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run",
                     "--disable-background-networking", "--disable-component-update",
                     "--disable-sync", "--no-proxy-server", "--window-size=1360,1000",
                     f"--user-data-dir={folder / 'chromium'}",
                     *["--no-sandbox"] * (os.geteuid() == 0)]:
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        options.ignore_local_proxy_environment_variables()
        self.driver = webdriver.Chrome(service=Service(shutil.which("chromedriver")),
                                       options=options)

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.driver.quit()

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.settle()

    def settle(self):
        """Waits until every answer has come, and has been drawn."""
        wait_for(lambda: self.driver.execute_script(
            "return !document.querySelector('[aria-busy=true]') && "
            "!!document.querySelector('.headline, #problem:not([hidden])')"), "the page")
        self.driver.execute_async_script(
            "const next = requestAnimationFrame; next(() => next(() => next(arguments[0])))")

    @contextlib.contextmanager
    def resized(self, width):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": 0, "deviceScaleFactor": 0, "mobile": False})
        try:
            self.settle()
            yield
        finally:
            self.driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")
                if entry["level"] == "SEVERE"]

    def view(self):
        return dict(parse_qsl(urlsplit(self.driver.current_url).fragment))

    def find(self, selector):
        return self.driver.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)",
            selector)

    def text(self, selector):
        return " ".join(self.texts(selector))

    def rows(self, selector):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0] + ' tbody tr')]"
            ".map((row) => [...row.cells].map((cell) => cell.textContent))", selector)

    def press(self, label, within="body"):
        def click():
            try:
                self.driver.execute_script(
                    "return [...document.querySelectorAll(arguments[0] + ' button')]"
                    ".find((b) => b.firstChild.data === arguments[1])", within, label).click()
                return True
            except StaleElementReferenceException:
                return False

        wait_for(click, f"the button {label}")
        self.settle()

    def type(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()
        self.settle()

    def focus(self, selector):
        self.driver.execute_script("arguments[0].focus()", self.find(selector))

    def paste(self, selector, text):
        """In place of what the field has."""
        self.driver.execute_script(
            "const field = document.querySelector(arguments[0]); field.focus(); field.select()",
            selector)
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def back(self):
        self.driver.back()
        self.settle()

    def _move(self, actions, selector, part, pixels_down):
        box = self.driver.execute_script("return arguments[0].getBoundingClientRect()",
                                         self.find(selector))
        actions.w3c_actions.pointer_action.move_to_location(box["x"] + part * box["width"],
                                                            box["y"] + pixels_down)
        return actions

    def drag_across_timeline(self, start, end):
        """From one part of its width to another."""
        actions = self._move(ActionChains(self.driver, 0), "#timeline canvas", start, 50)
        self._move(actions.click_and_hold(), "#timeline canvas", end, 50).release().perform()
        self.settle()

    def point_at_timeline(self, part):
        self._move(ActionChains(self.driver, 0), "#timeline canvas", part, 50).perform()

    def point_at_box(self, part, depth):
        """Returns the name of the flame graph's box that is there."""
        self._move(ActionChains(self.driver, 0), "#flame canvas", part,
                   (depth + 0.5) * ROW_PIXELS).perform()
        return self.text(".status .name")

    def click(self):
        ActionChains(self.driver, 0).click().perform()
        self.settle()

    def color_of_box(self, part, depth, pixels_down=ROW_PIXELS - 3):
        """Red, green, blue and opacity, under its text."""
        return self.driver.execute_script(
            "const [canvas, part, y] = arguments;"
            "return [...canvas.getContext('2d').getImageData(part * canvas.width, y, 1, 1).data]",
            self.find("#flame canvas"), part, depth * ROW_PIXELS + pixels_down)
