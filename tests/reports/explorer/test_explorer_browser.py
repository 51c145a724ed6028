"""The explorer, driven by mouse and keyboard in headless browsers. All share one server."""

import re
import shutil
import signal
import subprocess
import sys
import tomllib
from http.client import HTTPConnection
from io import BytesIO
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
from matplotlib.image import imread
from mesa_reciprocity.environments import Design, run
from mesa_reciprocity.inference import fit
from mesa_reciprocity.scenarios import simulate
from playwright.sync_api import expect, sync_playwright

COMMAND = str(Path(sys.executable).with_name("reciprocity"))
PATIENCE = 60_000
LAPTOP = {"width": 1280, "height": 800}
PEOPLE = "pilot (new people)"

in_chromium = pytest.mark.parametrize("tab", ["chromium"], indirect=True)
in_firefox_too = pytest.mark.parametrize(
    "tab", ["chromium", pytest.param("firefox-esr", marks=pytest.mark.validate)], indirect=True
)


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    """It opens with a fit of 16 simulated responders, who saw offers of 5, 15 and 25."""
    folder = tmp_path_factory.mktemp("explorer") / "pilot"
    rule = "cox-responder:alpha=0.1,reference=15"
    log = run(Design("ultimatum:offers=5|15|25", "pairs:size=16", rule, rounds=6), seed=1)
    options = {"method": "ml", "starts": 1, "bootstrap": 0, "seed": 1, "progress": False}
    fit(log.log, "cox-responder:lapse=0", **options).save(folder, report=False)
    command = [COMMAND, "explore", "--fit", folder, "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()


def launch(playwright, name):
    if not (program := shutil.which(name)):
        pytest.skip(f"{name} is not installed")
    if name == "chromium":
        quiet = ["--disable-background-networking", "--disable-quic"]
        return playwright.chromium.launch(executable_path=program, args=quiet)
    return playwright.firefox.launch(executable_path=program, channel="moz-firefox")


@pytest.fixture(scope="module")
def tab(address, request):
    failed = []

    def keep_local(route):
        failed.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        browser = launch(playwright, request.param)
        page = browser.new_context(viewport=LAPTOP).new_page()
        page.context.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        page.route(lambda url: not url.startswith(address), keep_local)
        page.on("response", lambda response: response.status < 400 or failed.append(response.url))
        page.on("pageerror", lambda error: failed.append(error.message))
        page.goto(address)
        yield page
        browser.close()
    assert failed == []


@pytest.fixture
def page(tab):
    tab.set_viewport_size(LAPTOP)
    if button(tab, "❚❚").is_visible() and button(tab, "❚❚").is_enabled():
        button(tab, "❚❚").click()
    button(tab, "Start over").click()
    tab.get_by_role("tab", name="Players").click()
    expect(key(tab)).to_have_text([PEOPLE])
    expect(game_settings(tab)).to_have_value(re.compile("^offers=5"))
    return tab


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_role("textbox", name=label, exact=True)


def game_settings(page):
    return field(page.locator(".below-controls"), "Settings")


def group(page, number):
    return page.locator(".group").nth(number - 1)


def key(page):
    return page.locator(".lines > *")


def menu(where, label):
    return where.locator(f".field.menu:has(label:text-is('{label}'))")


def pick(page, label, value):
    expect(menu(page, label).locator(".v-input--is-disabled")).to_have_count(0)
    menu(page, label).click()
    options = page.locator(".menuable__content__active")
    options.get_by_text(value, exact=True).click()
    expect(options).to_have_count(0)


def play_the_dilemma(page):
    pick(page, "Game", "dilemma")
    expect(page.get_by_role("alert").filter(has_text="set aside")).to_be_visible()


def retype(page, box, text, enter=True):
    box.click()
    page.keyboard.press("Control+a")
    page.keyboard.type(text + "\n" * enter, delay=20)


def progress(page):
    return page.locator(".round")


def next_picture(page):
    """Wait for play to draw another round."""
    expect(progress(page)).not_to_have_text(progress(page).inner_text())


def saved(page):
    with page.expect_download() as download:
        button(page, "Save scenario").last.click()
    return tomllib.loads(download.value.path().read_text())


@in_chromium
def test_a_fit_opens_in_its_design_and_keeps_its_people(page):
    leaves = page.get_by_role("alert").filter(has_text="leaves what the log")
    expect(page.get_by_role("alert").filter(has_text="by maximum likelihood")).to_be_visible()
    expect(field(page, "Rounds")).to_have_value("6")
    expect(leaves).to_have_count(0)

    retype(page, game_settings(page), "offers=10|20|30")
    expect(leaves).to_contain_text("offers of 10 to 30%")
    expect(key(page)).to_have_text([PEOPLE])

    pick(page, "Game", "dilemma")
    expect(page.get_by_role("alert").filter(has_text="set aside")).to_contain_text(PEOPLE)
    expect(key(page)).to_have_text(["cure"])
    pick(page, "Game", "ultimatum")
    expect(key(page)).to_have_text([PEOPLE])
    expect(game_settings(page)).to_have_value("offers=10|20|30")


@pytest.mark.validate
@in_chromium
def test_typing_survives_play_and_errors_and_the_set_up_survives_a_reload(page):
    play_the_dilemma(page)
    retype(page, field(page, "Rounds"), "900")
    expect(page.get_by_role("alert").filter(has_text="set aside")).to_have_count(0)
    button(page, "▶").click()
    expect(progress(page)).to_have_text(re.compile(r"Round \d"))
    before = page.locator("img.series").get_attribute("src")
    retype(page, field(page, "Seed"), "1", enter=False)
    for digit in "23456":
        next_picture(page)
        page.keyboard.press(digit)
    assert page.locator("img.series").get_attribute("src") != before

    # The error comes, and later goes, while the next field is being typed in.
    settings, error = field(group(page, 1), "Settings"), page.get_by_text("Cannot read 'R'")
    retype(page, game_settings(page), "R", enter=False)
    retype(page, settings, "toler", enter=False)
    expect(error).to_be_visible()
    page.keyboard.type("ance=2")
    retype(page, game_settings(page), "R=4")
    page.keyboard.type(",T=")
    expect(error).to_have_count(0)
    next_picture(page)
    page.keyboard.type("6\n")
    expect(key(page)).to_have_text(["cure: tolerance=2"])
    button(page, "❚❚").click()
    expect(button(page, "Step")).to_be_enabled()

    page.reload()
    expect(field(page, "Seed")).to_have_value("123456")
    scenario = saved(page)
    assert (scenario["seed"], scenario["game"]["R"], scenario["game"]["T"]) == (123456, 4, 6)
    summary = simulate(scenario | {"rounds": 3, "replicates": 2}, workers=1, progress=False).summary
    assert "cure: tolerance=2" in set(summary.players)


@pytest.mark.validate
@in_chromium
def test_shares_can_be_dragged_and_errors_seen_in_a_small_window(page):
    page.set_viewport_size({"width": 1024, "height": 700})
    for count in range(2, 7):
        button(page, "Add a group").click()
        expect(page.locator(".group")).to_have_count(count)
    slider = group(page, 2).get_by_role("slider")
    slider.scroll_into_view_if_needed()
    box = slider.bounding_box()
    # A pixel for each per cent, besides the thumb's 16.
    assert box["width"] >= 116
    for percent, act in ((10, page.mouse.down), (20, page.mouse.up)):
        along = 8 + (box["width"] - 16) * percent / 100
        page.mouse.move(box["x"] + along, box["y"] + box["height"] / 2, steps=5)
        act()
    expect(group(page, 2)).to_contain_text("Share 20%")
    expect(group(page, 1)).to_contain_text("The rest: 40%")
    page.keyboard.press("ArrowRight")
    expect(group(page, 1)).to_contain_text("The rest: 39%")

    retype(page, field(group(page, 6), "Settings"), "nonsense=1")
    error = group(page, 6).get_by_role("alert")
    expect(error).to_contain_text("nonsense")
    expect(error).to_be_in_viewport(ratio=0.99)
    assert page.evaluate("document.documentElement.scrollWidth") <= 1024


@in_chromium
def test_a_node_is_named_under_the_pointer_and_inspected_by_a_click(page):
    play_the_dilemma(page)
    expect(key(page)).to_have_text(["cure"])
    image = page.locator("img.network")
    pairs = image.get_attribute("src")
    pick(page, "Network", "lattice")
    expect(image).not_to_have_attribute("src", pairs)
    expect(page.get_by_role("alert").filter(has_text="set aside")).to_have_count(0)
    image.scroll_into_view_if_needed()
    # Find the bottom right node of the 4 × 4 lattice by its colour.
    x, y = image.evaluate("""async image => {
        await image.decode();
        const { width, height } = image;
        const context = new OffscreenCanvas(width, height).getContext("2d");
        context.drawImage(image, 0, 0, width, height);
        const bytes = context.getImageData(0, 0, width, height).data;
        let at = width * height - 1;
        while (bytes[4 * at] > 20 || bytes[4 * at + 2] < 160) at--;
        return [at % width, Math.floor(at / width)];
    }""")
    image.hover(position={"x": x, "y": y})
    expect(page.get_by_role("tooltip")).to_have_text("16 · cure · degree 4")
    image.click(position={"x": x, "y": y})
    expect(menu(page, "Player")).to_contain_text("16 · cure · degree 4")
    button(page, "Step").click()
    partners = page.locator(".tables > *", has_text="Partners met").locator("td:first-child")
    expect(partners).to_have_text(["4", "12", "13", "15"])
    expect(page.locator(".tables")).to_contain_text("more times the other has defected")
    pick(page, "Player", "2 · cure · degree 4")
    expect(partners).to_have_text(["1", "3", "6", "14"])


@pytest.mark.validate
@in_chromium
def test_well_mixed_partners_and_playing_on_after_the_end(page):
    retype(page, game_settings(page), "shuffle=true")
    pick(page, "Network", "well-mixed")
    pick(page, "Degree", "1")
    page.get_by_role("tab", name="Inspect").click()
    button(page, "Step").click()
    met = page.locator(".tables > *", has_text="Partners met").locator("tbody tr")
    # The roles are matched apart, so a player has met one proposer and one responder.
    expect(met).to_have_text([re.compile("● last round")] * 2)
    assert not re.search("[-−]1", " ".join(met.all_inner_texts()))

    button(page, "▶").click()
    expect(progress(page)).to_contain_text("Round 6: the run is over")
    pick(page, "Network", "pairs")
    expect(progress(page)).to_have_text("No round played yet")
    button(page, "▶").click()
    expect(progress(page)).to_contain_text("Round 6")
    button(page, "Reset").click()
    expect(progress(page)).to_have_text("No round played yet")


@in_firefox_too
def test_each_tab_keeps_its_own_set_up_through_a_reload(page, address):
    retype(page, field(page, "Seed"), "11")
    button(page, "Step").click()
    expect(progress(page)).to_have_text("Round 1")
    other = page.context.new_page()
    other.goto(address)
    expect(field(other, "Seed")).to_have_value("1")
    retype(other, field(other, "Rounds"), "4")
    other.get_by_role("tab", name="Inspect").click()
    expect(menu(other, "Player")).to_be_visible()
    for tab, seed, rounds in ((page, "11", "6"), (other, "1", "4")):
        tab.reload()
        expect(field(tab, "Seed")).to_have_value(seed)
        expect(field(tab, "Rounds")).to_have_value(rounds)
    other.close()


@in_firefox_too
def test_the_run_goes_on_when_links_grow_past_the_drawing_limit(page):
    button(page, "Add proposers and a network").click()
    play_the_dilemma(page)
    retype(page, game_settings(page), "review=0.3")
    expect(menu(page, "Link rule")).to_be_visible()
    pick(page, "Size", "400")
    expect(menu(page, "Size")).to_contain_text("400")
    for rounds in (1, 2, 3):
        button(page, "Step").click()
        expect(progress(page)).to_have_text(f"Round {rounds}")
    page.get_by_role("tab", name="Inspect").click()
    # The limit is 25,000 links, or a mean degree of 125.
    assert int(re.search(r"degree (\d+)", menu(page, "Player").inner_text())[1]) > 125
    expect(page.locator("img.network")).to_be_visible()
    expect(page.get_by_text("cannot be shown")).to_have_count(0)


@in_chromium
def test_a_double_click_removes_one_group(page):
    for count in (2, 3):
        button(page, "Add a group").click()
        expect(page.locator(".group")).to_have_count(count)
    button(group(page, 2), "Remove this group").dblclick(delay=100)
    retype(page, field(page, "Seed"), "5")
    expect(page.locator(".group")).to_have_count(2)
    assert len(saved(page)["players"]) == 2


@in_firefox_too
def test_a_report_with_long_names_is_readable_on_a_phone(tab, tmp_path):
    name = "people-who-answered-the-second-questionnaire-" * 3
    players = {name: {"rules": "tft", "share": 0.5}, f"other_{name}": {"rules": "alld"}}
    scenario = {"rounds": 3, "replicates": 20, "structure": "ring:size=8", "players": players}
    simulate(scenario, workers=1, progress=False).save(tmp_path / "out")
    phone = tab.context.new_page()
    phone.set_viewport_size({"width": 390, "height": 800})
    phone.set_content((tmp_path / "out" / "report.html").read_text(encoding="utf-8"))
    assert phone.evaluate("document.documentElement.scrollWidth") <= 390
    assert phone.evaluate("document.documentElement.scrollHeight") < 12_000
    assert min(value.bounding_box()["width"] for value in phone.locator("dd").all()) > 300
    # A table that is cut shows a shadow at that edge.
    cut = phone.locator(".scroll:has(table)").first
    assert cut.evaluate("box => box.scrollWidth > box.clientWidth")
    edge = imread(BytesIO(cut.screenshot()))[:, :, 0]
    assert np.median(edge[:, -2]) < 0.85 and np.median(edge[:, 1]) > 0.97
    phone.close()


def test_it_answers_only_to_this_computers_own_names(address):
    connection = HTTPConnection(urlsplit(address).netloc, timeout=60)
    connection.request("GET", "/", headers={"Host": "elsewhere.invalid"})
    assert connection.getresponse().status == 400
    connection.close()
