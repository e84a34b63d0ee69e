"""Build the book (or take the one in a given folder), and read it in Chromium at a phone's width, with no network.

Every control of every widget is moved from the keyboard. Screenshots are left in out/browser.
"""

import sys
import tempfile
from pathlib import Path

from chromium import SHOTS, launch
from playwright.sync_api import expect, sync_playwright

from peftlab.workbook.book import write_book

WIDTH, MAX_BYTES = 390, 5_000_000
LOADED = "picture => picture.decode().then(() => picture.naturalWidth)"


def move(control):
    if control.get_attribute("type") == "checkbox":
        control.press("Space")
    else:
        at_start = control.evaluate("control => (control.selectedIndex ?? control.valueAsNumber) == 0")
        control.press("End" if at_start else "Home")


def read(page, path):
    requested = []
    page.on("request", lambda request: requested.append(request.url))
    page.goto(path.as_uri())
    files = [url for url in requested if not url.startswith("data:")]
    assert all(url.startswith(path.parent.as_uri()) for url in files), f"{path.name} needs a network"
    assert sum(Path.stat(path.parent / local(url, path)).st_size for url in files) < MAX_BYTES, path.name
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH, f"{path.name} is wider than the screen"
    for link in page.locator("a[href]").evaluate_all("links => links.map(link => link.href)"):
        assert not link.startswith("file:") or (path.parent / local(link, path)).exists(), link

    moved = 0
    for widget in page.locator("form.widget").all():
        picture = widget.locator("img")
        for control in widget.locator("input, select").all():
            before = picture.get_attribute("src")
            move(control)
            expect(picture).not_to_have_attribute("src", before)
            assert picture.evaluate(LOADED) > 0
            old, new = ((path.parent / name).read_bytes() for name in (before, picture.get_attribute("src")))
            assert old != new, f"a control of {before} changes nothing"
            moved += 1
    print(f"{path.stem}: {moved} controls answer", flush=True)
    return moved


def local(url, path):
    return url.removeprefix(path.parent.as_uri() + "/").partition("?")[0].partition("#")[0]


with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
    site = Path(sys.argv[1]).resolve() if sys.argv[1:] else write_book(Path(scratch))[0].parent
    phone = launch(playwright).new_context(viewport={"width": WIDTH, "height": 844}, offline=True)
    for path in [site / "index.html", *sorted(site.glob("0*.html"))]:
        with phone.new_page() as page:
            assert read(page, path) or not path.match("0[0-4]_*"), f"{path.name} has no widget"
            page.screenshot(path=SHOTS / f"book-{path.stem}.png")
    page = phone.new_page()
    page.goto(f"{(site / 'search.html').as_uri()}?q=Kronecker")
    expect(page.locator("#search-results a[href^='02_compacter']").first).to_be_visible()
