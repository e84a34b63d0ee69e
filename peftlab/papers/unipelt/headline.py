"""UniPELT's figures for a talk. Their titles state what the runs show, and are computed from them."""

import pandas as pd

from peftlab.papers.paper_runs import Drawn, PaperRuns
from peftlab.papers.unipelt.arms import FIGURE_3, UNIPELT
from peftlab.papers.unipelt.plots import gate_panels
from peftlab.plots.line_chart import labelled_lines


def alpha(stored: PaperRuns) -> Drawn:
    runs = stored.any_of(*FIGURE_3)
    table, x, y = runs.table(), "multiplier α/r", "test score"
    conditions = table["task"] + ", " + table["train_size"].map("{:,} rows".format)
    lines = pd.DataFrame(
        {"label": conditions, "seed": table["seed"], x: table["alpha"] / table["rank"], y: table["score"]}
    )
    means = lines.pivot_table(y, "label", x)
    span = (means.max(axis=1) - means.min(axis=1)).max()
    title = f"At one learning rate, LoRA's multiplier moves the score by up to {span:.1f} points"
    return Drawn(labelled_lines(lines.assign(run_ids=table["id"]), x, y, title=title), runs)


def gates(stored: PaperRuns) -> Drawn:
    at_every_size, probed = stored.probe("gates", UNIPELT)
    runs = probed.only(train_size=at_every_size["train_size"].max())
    table = runs.probe("gates")
    means = table.groupby(["part", "layer"])["value"].mean()
    finding = "No gate closes" if means.min() > 0.25 else "Some gates close"
    title = f"{finding}: averaged over runs, UniPELT's gates lie between {means.min():.2f} and {means.max():.2f}"
    figure = gate_panels(table.assign(run=table["task"] + table["seed"].astype(str)), title=title)
    return Drawn(figure, runs, f"{runs.caption} · a dot for each task and seed")
