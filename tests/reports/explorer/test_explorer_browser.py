"""The explorer, driven in headless Chromium against a server that the test starts."""

import re
import shutil
import signal
import subprocess
import sys
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import pandas as pd
import pytest
from playwright.sync_api import expect, sync_playwright

COMMAND = str(Path(sys.executable).with_name("reciprocity"))
PATIENCE = 60_000
# The addresses of the images change with every drawing, so compare their pixels.
PIXELS = """image => {
    const canvas = new OffscreenCanvas(image.naturalWidth || 1, image.naturalHeight || 1);
    const context = canvas.getContext("2d");
    context.drawImage(image, 0, 0);
    const bytes = context.getImageData(0, 0, canvas.width, canvas.height).data;
    return image.complete ? bytes.reduce((hash, byte) => (hash * 31 + byte) | 0, 0) : 0;
}"""


@pytest.fixture
def address():
    if not shutil.which("chromium"):
        pytest.skip("chromium is not installed")
    command = [COMMAND, "explore", "--port", "0", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://127\.0\.0\.1:\d+", server.stdout.readline())[0]
            server.send_signal(signal.SIGINT)
            assert server.wait(60) == 0
        finally:
            server.kill()


@pytest.fixture
def page(address):
    failed = []

    def keep_local(route):
        failed.append(route.request.url)
        route.abort()

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-quic"],
        )
        page = browser.new_page(viewport={"width": 1440, "height": 1300})
        page.set_default_timeout(PATIENCE)
        expect.set_options(timeout=PATIENCE)
        page.route(lambda url: not url.startswith(address), keep_local)
        page.on("response", lambda response: response.status < 400 or failed.append(response.url))
        page.goto(address)
        yield page
        browser.close()
    assert failed == []


def figures(page, holds):
    """Both figures' pixels, once `holds(now, name)` is true of each, as JavaScript."""
    pixels = {}
    for name in ("network", "series"):
        page.locator(f"img.{name}").wait_for()
        now = f"const now = ({PIXELS})(document.querySelector('img.{name}'))"
        test = f"() => {{ {now}; return {holds(name)} && now }}"
        pixels[name] = page.wait_for_function(test, polling=300).json_value()
    return pixels


def changed(page, *earlier):
    return figures(page, lambda name: f"!{[it[name] for it in earlier]}.includes(now)")


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def pick(page, menu, value):
    page.get_by_role("button", name=re.compile(rf"^{menu}\b")).first.click()
    page.get_by_role("option", name=value, exact=True).click()


def test_play_change_a_setting_inspect_and_save(page, address, tmp_path):
    opening = changed(page)
    press(page, "▶")
    expect(page.get_by_text(re.compile(r"Time: ([3-9]|\d\d)"))).to_be_visible()
    playing = changed(page, opening)

    # Changes made during play take effect, and none is lost.
    pick(page, "Network", "ring")
    pick(page, "Size", "16")
    pick(page, "Rule", "allc")
    pick(page, "Player", "2")
    partners = page.locator(".inspector table").last.locator("td:first-child")
    expect(partners).to_have_text(["1", "3", "4", "16"])
    press(page, "❚❚")
    expect(page.get_by_role("button", name="Step")).to_be_enabled()
    press(page, "Reset")
    expect(page.get_by_text("Time: 0")).to_be_visible()
    ring = changed(page, opening, playing)
    press(page, "Step")
    expect(page.get_by_text("Time: 1.0")).to_be_visible()
    changed(page, ring)

    pick(page, "Degree", "3")
    expect(page.get_by_role("alert").filter(has_text="A ring's degree is even")).to_be_visible()
    pick(page, "Degree", "2")
    expect(page.get_by_text("Time: 0")).to_be_visible()

    with page.expect_download() as download:
        press(page, "Save scenario")
    download.value.save_as(tmp_path / "scenario.toml")
    simulate = [COMMAND, "simulate", "scenario.toml", "--out", "out", "--workers", "1"]
    subprocess.run(simulate, cwd=tmp_path, check=True)
    assert 'name = "ring"\nsize = 16\ndegree = 2' in (tmp_path / "scenario.toml").read_text()
    summary = pd.read_csv(tmp_path / "out" / "summary.csv")
    assert set(summary.players) == {"allc", "wsls", "alld", "all"}

    # It answers only to this computer's own names.
    connection = HTTPConnection(urlsplit(address).netloc)
    connection.request("GET", "/", headers={"Host": "elsewhere.invalid"})
    assert connection.getresponse().status == 400
    connection.close()
