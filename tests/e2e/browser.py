"""Headless Chromium, and the page as a test drives it."""
import os
import shutil
from contextlib import contextmanager

import pytest

from harness import wait_for

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--no-proxy-server", "--window-size=1200,1000"]


class Page:
    def __init__(self, driver):
        self.driver = driver

    def open(self, url, text):
        self.driver.get("about:blank")
        self.driver.get(url)
        self.wait_for(text)

    def read(self, script, *args):
        """The script's first result other than null, on a finished view: one that is being refreshed lacks parts."""
        return wait_for(lambda: self.driver.execute_script(
            "if (document.querySelector('main:not([aria-busy=false])')) return null;"
            f"const result = (() => {{ {script} }})(); return result === null ? null : [result]", *args))[0]

    def texts(self, selector):
        return self.read("return [...document.querySelectorAll(arguments[0])].map(found => found.innerText)", selector)

    def wait_for(self, text):
        try:
            wait_for(lambda: text in self.texts("body")[0])
        except AssertionError:
            raise AssertionError(f"no {text!r} in {self.texts('body')}: {self.problems()}") from None

    def click(self, selector, text, expected):
        """Found and clicked in one step, as the page may refresh in between."""
        wait_for(lambda: self.driver.execute_script(
            "const found = [...document.querySelectorAll(arguments[0])].find(e => e.innerText.includes(arguments[1]));"
            "found?.click(); return !!found", selector, text))
        self.wait_for(expected)

    def plotted(self):
        """The time range of the first chart."""
        return self.read("const x = [...charts.values()][0]?.scales.x; return x?.min == null ? null : [x.min, x.max]")

    def drag_over_chart(self):
        """The next refresh is put off, so that the chart is not replaced under the pointer."""
        before = self.driver.current_url
        left, top, width = self.read(
            "shown.dueMs = Infinity;"
            "const box = document.querySelector('.u-over').getBoundingClientRect();"
            "return [box.x, box.y, box.width]")
        for kind, share in ("mouseMoved", .2), ("mousePressed", .2), ("mouseMoved", .4), ("mouseReleased", .4):
            self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {
                "type": kind, "x": left + share * width, "y": top + 30, "button": "left", "clickCount": 1})
        wait_for(lambda: self.driver.current_url != before)

    def enter(self, label, text):
        self.driver.execute_script(
            "const box = document.querySelector(`input[aria-label='${arguments[0]}']`);"
            "box.value = arguments[1]; box.dispatchEvent(new Event('change'))", label, text)

    def go(self, place, text):
        """To another view, without loading the page again."""
        self.driver.execute_script(
            "history.pushState(null, '', arguments[0]); resetRangeBox(); return render()", place)
        self.wait_for(text)

    def rows(self, title):
        """Those of the table that follows a heading, each by the titles of its columns."""
        return self.read(
            "const all = [...document.querySelectorAll('h2, h3, table')];"
            "const table = all.slice(all.findIndex(each => each.innerText === arguments[0]) + 1)[0];"
            "return [...table.querySelectorAll('tbody tr')].map(row => Object.fromEntries("
            "  [...row.cells].map(cell => [cell.dataset.title, cell.textContent])))", title)

    def problems(self):
        return [entry["message"] for entry in self.driver.get_log("browser") if entry["level"] == "SEVERE"]


def need_browser():
    """Gives selenium's webdriver, and the paths of the browser and its driver."""
    webdriver = pytest.importorskip("selenium.webdriver", reason="python3-selenium is not installed")
    found = [shutil.which("chromium") or shutil.which("chromium-browser"), shutil.which("chromedriver")]
    if not all(found):
        pytest.skip("chromium or chromedriver is not installed")
    return webdriver, *found


@contextmanager
def chromium():
    webdriver, browser, driver = need_browser()
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(service=webdriver.chrome.service.Service(driver), options=options) as running:
        yield running


@contextmanager
def checked_page(driver):
    """No test may leave an error, a breach of the policy or an element that came from a name."""
    page = Page(driver)
    yield page
    assert not page.texts("body script, img")
    driver.get("about:blank")
    assert page.problems() == []
