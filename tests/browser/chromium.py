"""The installed Chromium, which the browser tests drive."""

import shutil
import sys
from pathlib import Path

SHOTS = Path("out/browser")


def launch(playwright):
    found = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if not found:
        sys.exit("No Chromium is installed. Install it with your system's package manager.")
    return playwright.chromium.launch(executable_path=found)
