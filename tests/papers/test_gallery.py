"""Stored figures as files: by name, as vectors, with their numbers as CSV, and as LaTeX."""

import pandas as pd
import pytest

from peftlab import PeftlabError, plots, results


@pytest.mark.parametrize(("form", "start"), [("pdf", b"%PDF"), ("svg", b"<?xml")])
def test_only_the_named_figures_are_drawn_and_they_export_as_vectors(tmp_path, form, start):
    names = ["adamix-scores", "adamix-verdicts"]
    paths = plots.redraw(tmp_path, scale="quick", format=form, names=names)
    assert sorted(path.name for path in tmp_path.iterdir()) == [f"{name}.{form}" for name in names]
    assert all(path.read_bytes().startswith(start) for path in paths)


def test_a_misspelt_figure_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(PeftlabError, match="adamix-scores"):
        plots.redraw(tmp_path, scale="quick", names=["adamix-verdicts", "adamix-score"])
    assert not list(tmp_path.iterdir())


def test_a_tables_csv_and_latex_hold_the_scores_of_the_runs_that_they_name(tmp_path):
    plots.redraw(tmp_path, names=["unipelt-table-1"], csv=True, latex=True)
    records = {record.id: record for _, record in results.stored("unipelt").records}
    table = pd.read_csv(tmp_path / "unipelt-table-1.csv", dtype={"run_ids": str})
    assert len(table) > 20
    for row in table.itertuples():
        assert row.score == pytest.approx(pd.Series([records[id].score for id in row.run_ids.split()]).mean())

    latex = (tmp_path / "unipelt-table-1.tex").read_text("utf-8")
    rows = [line for line in latex.splitlines() if line.endswith(r"\\")]
    assert latex.isascii() and latex.count("{") == latex.count("}") and len({row.count(" & ") for row in rows}) == 1
    mean = table.query("label == 'UniPELT' and task == 'sst2' and train_size == 100").score.mean()
    assert any(row.startswith("UniPELT") and f"{mean:.1f}" in row for row in rows)


@pytest.mark.parametrize(
    ("name", "scale", "title"),
    [
        ("adamix-headline", "thorough", "The merged model scores 0.1 points below an ensemble of 8 routes"),
        ("adamix-headline", "reference", "Merging against an ensemble of 8: no clear difference on sst2 and cola"),
        ("adamix-table-2", "thorough", "Table 2, on a task that the paper does not use"),
        ("adamix-table-2", "reference", "Table 2: GLUE"),
    ],
)
def test_a_title_fits_the_runs_of_its_scale(name, scale, title):
    assert plots.stored_figure(name, scale=scale).get_suptitle() == title


@pytest.mark.parametrize(("scale", "panels"), [("thorough", 1), ("reference", 3)])
def test_adamixs_routes_include_the_ablations_only_where_those_are_stored(scale, panels):
    assert len(plots.stored_figure("adamix-violins", scale=scale).axes) == panels


def test_a_caption_does_not_count_a_run_again_under_a_second_label():
    """The first eight runs of LoRA also belong to the sweep of its multiplier, on which no claim rests."""
    figure = plots.stored_figure("unipelt-verdicts", scale="thorough")
    assert "12 or 16 seeds" in " ".join(" ".join(text.get_text() for text in figure.texts).split())
