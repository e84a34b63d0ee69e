"""The manual's examples run, and its tables agree with the code."""

import re
from pathlib import Path

import pandas as pd
import pytest

import peftlab
from peftlab import results
from peftlab.methods.registry import METHODS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize("page", ["api.md", "studies.md", "your-data.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.S)), {})
    METHODS.pop("shifted-values", None)
    assert any(tmp_path.glob("out/*"))


def test_links_lead_somewhere():
    for page in PAGES:
        for link in re.findall(r"\]\(([^)#]+)", page.read_text("utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


@pytest.mark.parametrize("method", METHODS)
def test_the_table_of_methods(method):
    row = next(
        line for line in (ROOT / "docs/methods.md").read_text("utf-8").splitlines() if line.startswith(f"| `{method}` ")
    )
    counted = peftlab.count(method, "google-bert/bert-base-uncased")
    assert f"| {METHODS[method].lr:g} | {counted['trained']:,}" in row and f"{counted['stored']:,} |" in row
    assert all(f"`{option}" in row for option in METHODS[method].config.model_fields)


def test_the_page_of_results_matches_the_store():
    page = (ROOT / "docs/results.md").read_text("utf-8")
    for c in results.claims().itertuples():
        published, here, effect = (
            f"{x:+.2f}" if pd.notna(x) else "" for x in (c.published, c.published_here, c.effect)
        )
        interval = f" ({c.low:+.2f} to {c.high:+.2f})" if pd.notna(c.low) else ""
        assert f"{c.claim} | {published} | {here} | {effect}{interval} | {c.verdict}" in page
    for c in results.claims(scale="thorough").dropna(subset="effect").itertuples():
        ours = f"{c.effect:+.2f} ({c.low:+.2f} to {c.high:+.2f})"
        published, against = (f"{c.published:+.2f}", c.against_published) if pd.notna(c.published) else ("", "")
        assert f"{c.claim} | {published} | {ours} | {c.seeds:.0f} | {c.verdict} | {against} |" in page
    defaults = results.stored("defaults-base")
    for label, scores in defaults.table().groupby("label").score:
        assert len(scores) == 8 and f"| {label} | {scores.mean():.1f} ± {scores.std():.1f} |" in page
    pilots = results.stored("defaults-trials").table()
    for method in ("LoRA", "UniPELT"):
        tried = pilots[pilots.label.str.startswith(method)].groupby(["label", "lr"]).validation_score.mean()
        assert tried.idxmax() == (f"{method}, 50 epochs", 2e-3)
        gain = defaults.compare(f"{method}, 50 epochs", method)
        assert f"{gain.low:+.1f} to {gain.high:+.1f})" in page
