"""Chromium, driven as a reader would drive it. It opens local files only."""

import base64
import os
import shutil
import subprocess
from pathlib import Path

DESKTOP, PHONE = 1200, 390
FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--mute-audio",
]


class Browser:
    def __init__(self):
        from selenium import webdriver

        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        options.set_capability("goog:loggingPrefs", {"browser": "SEVERE"})
        for flag in FLAGS:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # Chromium will not start as root without it
        self.driver = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.actions = lambda: webdriver.ActionChains(self.driver, duration=0)

    def open(self, path, width=DESKTOP, height=800, scheme="light", scripts=True):
        self.driver.get("about:blank")
        self.driver.get_log("browser")
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)
        self.send("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.send("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.send("Input.dispatchMouseEvent", type="mouseMoved", x=0, y=0)
        self.driver.get(Path(path).absolute().as_uri())

    def send(self, command, **parameters):
        return self.driver.execute_cdp_cmd(command, parameters)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def settle(self):
        """Wait for two frames, by which time what has come into view is laid out."""
        self.driver.execute_async_script("requestAnimationFrame(() => requestAnimationFrame(arguments[0]))")

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def reach(self, selector):
        element = self.find(selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", element)
        self.settle()
        return element

    def point_at(self, selector):
        self.actions().move_to_element(self.reach(selector)).perform()

    def tap(self, selector):
        box = self.box(self.reach(selector))
        finger = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        self.send("Input.dispatchTouchEvent", type="touchStart", touchPoints=[finger])
        self.send("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.settle()

    def box(self, element):
        return self.run("return arguments[0].getBoundingClientRect().toJSON()", element)

    def in_view(self, selector):
        self.settle()
        box = self.box(self.find(selector))
        return (
            self.box(self.find("#controls"))["bottom"] <= box["top"] < box["bottom"] <= self.run("return innerHeight")
        )

    def texts(self, selector):
        """Of the elements that are displayed."""
        script = """return [...document.querySelectorAll(arguments[0])]
            .filter((element) => element.checkVisibility()).map((element) => element.textContent)"""
        return [" ".join(text.split()) for text in self.run(script, selector)]

    def style(self, selector, name):
        return self.find(selector).value_of_css_property(name)

    def errors(self):
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def printed_text(self):
        Path("printed.pdf").write_bytes(base64.b64decode(self.send("Page.printToPDF")["data"]))
        return " ".join(subprocess.check_output(["pdftotext", "-raw", "printed.pdf", "-"], text=True).split())
