"""The playground and the API reference, in Chromium."""

from pathlib import Path

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.expected_conditions import alert_is_present
from selenium.webdriver.support.ui import Select, WebDriverWait
from servers import Server
from support import BUGGY, FIXED, need


class Page:
    def __init__(self, driver):
        self.driver = driver

    def one(self, selector):
        return WebDriverWait(self.driver, 30).until(lambda driver: driver.find_element("css selector", selector))

    def texts(self, selector):
        """Once the page has its answer."""
        self.one("#results[aria-busy=false]")
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)", selector
        )

    def paste(self, text):
        self.one("#results[aria-busy=false]")
        script = "arguments[0].focus(); arguments[0].select(); document.execCommand('insertText', false, arguments[1])"
        self.driver.execute_script(script, self.one("textarea"), text)


@pytest.fixture(scope="module")
def driver():
    chromedriver = need("chromedriver")
    options = webdriver.ChromeOptions()
    # The driver looks for its browser only in the system's folders, and a fetched one is not there.
    if (browser := Path(chromedriver).with_name("chromium")).exists():
        options.binary_location = str(browser)
    for argument in ["--headless", "--no-sandbox", "--disable-background-networking", "--window-size=1200,900"]:
        options.add_argument(argument)
    with webdriver.Chrome(options, webdriver.ChromeService(chromedriver)) as driver:
        yield driver


@pytest.fixture
def page(driver, server):
    driver.get(server)
    yield Page(driver)
    requested = driver.execute_script("return performance.getEntriesByType('resource').map(entry => entry.name)")
    assert requested and all(url.startswith(server) for url in requested)
    assert [entry for entry in driver.get_log("browser") if entry["source"] != "network"] == []


def test_a_repair_is_marked_and_applied(page):
    prefix = "def f(): return '<img src=x>'\n"
    page.paste(prefix + BUGGY.replace("self.height =", "'😀'; self.height ="))
    assert page.texts(".flagged") == ["width"] and page.texts("#editor img") == []
    page.one(".repair button").click()
    assert page.one("textarea").get_property("value") == prefix + FIXED.replace("self.height =", "'😀'; self.height =")
    assert page.texts(".repair") == []


def test_the_threshold_moves(page):
    page.paste(BUGGY + "def g(a, b):\n    return a.size + b.size\n")
    page.one("#threshold").send_keys(Keys.HOME)
    assert len(page.texts(".repair")) == 2
    page.one("#threshold").send_keys(Keys.END)
    assert page.texts(".repair") == []


def test_the_graph_shows_where_the_model_points(page):
    page.paste(BUGGY)
    assert [text[:5] for text in page.texts("svg g:has(.probability) > title")] == ["read "]
    assert int(float(page.texts(".probability")[0].rstrip("%"))) > 50
    edges = len(page.texts("svg path"))
    page.one("#edge-types label:nth-child(2) input").click()
    assert len(page.texts("svg path")) > edges


def test_every_task_and_example_answers(page):
    page.paste(
        'import os\nclass A:\n    def f(self, x):\n        """Does a thing."""\n        try: x - 1\n        except __HOLE__: pass\n'
    )
    tasks = Select(page.one("#task"))
    assert len(tasks.options) == 9
    for index in range(1, 9):
        tasks.select_by_index(index)
        assert page.texts(".labels b") and page.texts(".error") == []
    examples = Select(page.one("#example"))
    for index in reversed(range(len(examples.options))):
        examples.select_by_index(index)
        assert page.texts(".card") and page.texts(".error") == []


def test_broken_code_says_why(page):
    page.paste("def f(:\n    pass")
    assert "never closed" in page.texts(".error")[0]


def test_the_api_reference_can_try_each_route(page):
    page.one("a[href=docs]").click()
    page.one(".route")
    routes = page.driver.find_elements("css selector", ".route")
    assert len(routes) == 13
    for number in range(1, len(routes) + 1):
        page.one(f"section:nth-of-type({number}) button").click()
        reply = page.one(f"section:nth-of-type({number}) pre:not([hidden])").text
        assert reply.startswith("404" if "Fills holes" in page.one(f"section:nth-of-type({number})").text else "200")


def test_it_asks_for_the_key_of_a_server_that_wants_one(driver):
    with Server("--api-keys", "secret") as server:
        driver.get(server.url)
        for key in "wrong", "secret":
            prompt = WebDriverWait(driver, 30).until(alert_is_present())
            prompt.send_keys(key)
            prompt.accept()
        assert Page(driver).texts(".repair")


def test_typed_code_counts_as_new_and_a_finding_gives_its_reason(page):
    page.paste("def area(width, height):\n    return Square(width, width)\n")
    assert page.texts(".repair .evidence") == ["height is never read, and the statement has the same expression twice."]
