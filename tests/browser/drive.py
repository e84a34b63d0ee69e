"""Run notebooks (all, or those named) in a real JupyterLab at smoke scale, and work every widget.

It drives an installed Chromium, and leaves screenshots in both themes in out/browser.
"""

import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from chromium import SHOTS, launch
from playwright.sync_api import expect, sync_playwright

from peftlab.workbook.headless import find_notebooks

MINUTES = 60_000


@contextmanager
def jupyterlab(folder):
    """On loopback, behind a token."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port, token = probe.getsockname()[1], secrets.token_hex()
    settings = folder / "settings" / "@jupyterlab"
    for name, values in {
        "notebook-extension/tracker": {"windowingMode": "none"},  # or cells out of view are not in the page
        "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    }.items():
        (settings / name).parent.mkdir(parents=True)
        (settings / f"{name}.jupyterlab-settings").write_text(json.dumps(values))
    env = {"JUPYTER_TOKEN": token, "JUPYTERLAB_SETTINGS_DIR": str(settings.parent), "PEFTLAB_SCALE": "smoke"}
    env |= {
        "JUPYTERLAB_WORKSPACES_DIR": str(folder / "workspaces"),
        "PEFTLAB_CACHE": os.environ.get("PEFTLAB_TEST_CACHE", str(folder)),
    }
    flags = ["--no-browser", "--allow-root", "--ip=127.0.0.1", f"--port={port}", "--log-level=CRITICAL"]
    flags += ["--ServerApp.port_retries=0", "--LabApp.expose_app_in_browser=True"]
    flags += ["--LabApp.extension_manager=readonly", "--LabApp.log_level=ERROR"]
    server = subprocess.Popen([sys.executable, "-m", "jupyterlab", *flags], cwd=folder, env=os.environ | env)
    try:
        while server.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", port)) == 0:
                    break
            time.sleep(0.3)
        yield f"http://127.0.0.1:{port}/lab/tree/{{}}?reset&token={token}"
    finally:
        server.terminate()
        server.wait()


def command(page, name, **arguments):
    page.evaluate("async ([name, given]) => { await jupyterapp.commands.execute(name, given) }", [name, arguments])


def work(widget):
    """Move one control, press the button if there is one, and see the picture change."""
    picture = widget.locator("xpath=ancestor::*[contains(@class, 'jp-Cell-outputArea')]").locator("img")
    before = picture.get_attribute("src") if picture.count() else ""
    if (menus := widget.locator("select")).count():
        menus.first.select_option(index=0 if menus.first.evaluate("menu => menu.selectedIndex") else 1)
    elif (boxes := widget.locator("input[type=checkbox]")).count():
        boxes.first.click()
    elif (handles := widget.locator(".noUi-handle")).count():
        handles.first.press("ArrowLeft" if float(handles.first.get_attribute("aria-valuenow")) else "ArrowRight")
    else:
        widget.locator("input[type=text]").first.fill("a <b>dull</b> film, at $5")
        widget.locator("input[type=text]").first.press("Enter")
    if (button := widget.get_by_role("button", name="Train")).count():
        button.click()
    expect(picture).not_to_have_attribute("src", before, timeout=MINUTES)
    expect(widget).not_to_contain_text("Not redrawn")


def upload(page, button, folder):
    with page.expect_file_chooser() as chooser:
        button.click()
    chooser.value.set_files({"name": "mine.csv", "mimeType": "text/csv", "buffer": b"text,label\n"})
    expect(page.get_by_text("Saved as")).to_be_visible(timeout=MINUTES)
    assert next(folder.rglob("uploads/mine.csv")).read_bytes() == b"text,label\n"


def drive(page, address, path, folder):
    page.goto(address.format(shutil.copy(path, folder).rpartition(os.sep)[2]))
    page.wait_for_function("window.jupyterapp?.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'")
    command(page, "notebook:clear-all-cell-outputs")
    command(page, "notebook:run-all-cells")
    expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
    assert "[ ]:" not in page.locator(".jp-CodeCell .jp-InputPrompt").all_inner_texts(), "a cell did not run"

    widgets = page.locator(".jp-OutputArea-output > .widget-vbox")
    code = path.read_text(encoding="utf-8")
    expect(widgets).to_have_count(code.count("lab.explore(") + code.count("lab.launch("))
    for widget in widgets.all():
        work(widget)
    for button in page.locator(".widget-upload").all():
        upload(page, button, folder)

    panel = page.locator(".jp-Notebook .jp-WindowedPanel-outer")
    height = panel.evaluate("node => node.scrollHeight")
    page.set_viewport_size({"width": 1300, "height": min(height + 200, 16_000)})
    for theme in ("Dark", "Light"):
        command(page, "apputils:change-theme", theme=f"JupyterLab {theme}")
        page.wait_for_selector(f"body[data-jp-theme-name='JupyterLab {theme}']", state="attached")
        page.wait_for_selector("#jupyterlab-splash", state="detached")
        panel.evaluate("node => node.scrollTo(0, 0)")
        page.screenshot(path=SHOTS / f"{path.stem}-{theme.lower()}.png")
    print(f"{path.stem}: {widgets.count()} widgets answer", flush=True)
    reopen_without_a_kernel(page)


def reopen_without_a_kernel(page):
    """A saved notebook has to show its pictures, and no error about its widgets."""
    pictures = page.locator(".jp-OutputArea-output img")
    saved = pictures.count()
    command(page, "docmanager:save")
    command(page, "kernelmenu:shutdown")
    page.reload()
    expect(pictures).to_have_count(saved, timeout=MINUTES)
    page.wait_for_function("jupyterapp.shell.currentWidget?.sessionContext?.kernelDisplayStatus == 'idle'")
    expect(page.get_by_text("model not found").filter(visible=True)).to_have_count(0)


with tempfile.TemporaryDirectory() as scratch, jupyterlab(Path(scratch)) as address, sync_playwright() as playwright:
    browser = launch(playwright)
    for path in find_notebooks(sys.argv[1:]):
        with browser.new_context(viewport={"width": 1300, "height": 900}) as context:
            context.set_default_timeout(2 * MINUTES)
            drive(context.new_page(), address, path, Path(scratch))
