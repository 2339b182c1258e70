import shutil

import pytest

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        flags = [f"--disable-{feature}" for feature in QUIET]
        yield driver.chromium.launch(executable_path=chromium, args=flags)


@pytest.fixture
def tab(browser, run):
    """The open report. Any console message, dialog or further request fails the test."""
    tab, events = browser.new_page(viewport={"width": 1280, "height": 900}), []
    for event in ("console", "pageerror", "dialog", "request"):
        tab.on(event, lambda found: events.append(getattr(found, "url", found)))
    tab.goto(address := (run.path / "report.html").as_uri())
    yield tab
    tab.close()
    assert events == [address]


def test_the_first_screen_says_what_a_clinician_needs(tab, run):
    header = tab.locator("header")
    assert header.bounding_box()["height"] < 880
    wanted = (run.selected, "1,000 patients", "cases missed", "--drop HbA1c_level", "not diagnose")
    assert all(words in header.inner_text() for words in wanted)


def test_a_column_named_script_is_shown_as_text(tab):
    assert tab.locator("script").count() == 0
    for section in ("#subgroups", "#data", "#card"):
        assert "<script>alert(1)</script>" in tab.locator(section).inner_text()


@pytest.mark.parametrize("width", [390, 1280])
def test_the_page_fits_the_window(tab, width):
    tab.set_viewport_size({"width": width, "height": 900})
    assert tab.evaluate("document.documentElement.scrollWidth") <= width


def test_in_print_no_table_runs_off_an_a4_page(tab):
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 703, "height": 1000})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 703
    assert tab.pdf(format="A4").startswith(b"%PDF")
