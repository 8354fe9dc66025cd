"""The report in a real browser."""

import shutil

import pandas as pd
import pytest
from helpers import surgsafe
from playwright.sync_api import sync_playwright
from recordings import record

NAME = "Müller <img src=x onerror=alert(1)> & {{ 7 }}.mp4"

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")


@pytest.fixture(scope="module")
def out(lg_cvs_run, rsd_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("case")
    video = record(folder / NAME, seconds=20, rate=2, black=[6, 7])
    surgsafe("predict", video, "--model", lg_cvs_run, "--model", rsd_run, "--out", folder)
    return folder


@pytest.fixture(scope="module")
def page(out):
    events, address = [], (out / "report.html").as_uri()
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda what: events.append(str(what)))
        page.on("request", lambda request: events.append(request.url))
        page.goto(address)
        yield page
    assert events == [address]


def test_it_names_things_in_words_and_keeps_the_files_name_as_text(page, lg_cvs_run):
    assert page.inner_text("h1") == NAME
    text = page.inner_text("body")
    for words in ("Two structures", "Hepatocystic triangle", "Cystic plate", "All three together"):
        assert words in text
    for words in ("research software", "dissection phase", "80% interval", lg_cvs_run.name):
        assert words in text
    assert str(lg_cvs_run.parent.parent) not in page.content()


@pytest.mark.parametrize("second", [1, 12, 19])
def test_a_click_on_the_timeline_shows_the_nearest_best_frame(page, out, second):
    lane = page.locator(".lane").first
    lane.click(position={"x": lane.bounding_box()["width"] * (second + 0.5) / 20, "y": 9})
    [moment] = page.locator(".moment:visible").all()
    shown = int(moment.get_attribute("data-second"))
    assert abs(shown - second) <= 1
    row = pd.read_csv(out / "timeline.csv").loc[shown, ["c1", "c2", "c3"]]
    cells = moment.locator(".verdicts td").all_inner_texts()
    assert [cell.split()[0] for cell in cells] == [f"{p:.0%}" for p in row]
    assert moment.locator(".why").count() > 0
    assert moment.locator("img").evaluate("image => image.naturalWidth") == 160


def test_the_keyboard_chooses_frames_too(page):
    button = page.locator(".axis button").nth(2)
    button.press("Enter")
    assert page.get_attribute(".moment:visible", "data-second") == button.get_attribute(
        "data-second"
    )


def test_it_fits_a_phone_and_prints_the_three_best_frames(page):
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.emulate_media(media="print")
    assert page.locator(".moment:visible").count() in (3, 4)  # and the chosen one
    page.emulate_media(media="screen")
