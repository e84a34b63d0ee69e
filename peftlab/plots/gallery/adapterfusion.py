"""AdapterFusion's stored figures, under the paper's numbers where it has them."""

from functools import partial

import pandas as pd

from peftlab.plots.adapterfusion import attention_against_effect, fusion_attention, gain_over_full
from peftlab.plots.comparisons import scores
from peftlab.plots.effects import weight_against_effect
from peftlab.plots.gallery.shelf import Drawing, Drawn, Shelf, trials
from peftlab.plots.lines import sweep
from peftlab.plots.tables import score_table, text_table
from peftlab.results.papers import COUNTERPARTS, under_our_task_names

SINGLE, MULTI = ("Adapter", "Fusion"), ("Adapter, multi-task", "Fusion, multi-task")
METHODS = ("Head only", "Full fine-tuning", "Houlsby adapter", "Adapter", "Adapter, trained longer", "Fusion", *MULTI)
REDUCTIONS = [f"Adapter, reduction {factor}" for factor in (2, 16, 64)]
THRESHOLD = 0.3  # the paper's, below which a difference counts as none


def _scores(shelf: Shelf) -> Drawn:
    table = shelf.any_of("Fusion").table()
    seeds = table.groupby("task")["seed"].nunique()
    runs = shelf.any_of(*METHODS, task=set(seeds.index[seeds == seeds.max()]))
    return scores(runs.table(beside="adapterfusion"), title="Fusion, its adapters and the baselines"), runs.caption


def _table(shelf: Shelf, labels: list[str], title: str) -> Drawn:
    runs = shelf.any_of(*labels)
    table = runs.table(beside="adapterfusion")
    by_size = table.sort_values("train_size", ascending=False, kind="stable")
    return score_table(by_size, title=title), runs.caption


def _table_2(shelf: Shelf) -> Drawn:
    runs = shelf.all_of(*SINGLE)
    means = shelf.any_of(*SINGLE, *MULTI).table().pivot_table("score", ["train_size", "task"], "label")
    means = means[::-1].droplevel("train_size")
    paper = under_our_task_names("adapterfusion").query("table == '2'")
    directions = paper.set_index(["method", "setting", "task"])["value"].sort_index()
    arrows, cells = {1: "↑", 0: "→", -1: "↓"}, {}
    for base in (label for label in (SINGLE[0], MULTI[0]) if label in means):
        for fusion in (label for label in (SINGLE[1], MULTI[1]) if label in means):
            method, rival = (COUNTERPARTS["adapterfusion"][label][0] for label in (fusion, base))
            theirs = directions[method, f"vs {rival}"].map(arrows)
            cells[f"{fusion}\nagainst {base}"] = {
                task: f"{arrows[int(gain > THRESHOLD) - int(gain < -THRESHOLD)]} {gain:+.1f}\n{theirs.get(task, '')}"
                for task, gain in (means[fusion] - means[base]).dropna().items()
            }
    note = f"points of accuracy; → is within {THRESHOLD}; the paper's arrow in grey"
    return text_table(
        pd.DataFrame(cells).reindex(means.index).T, title="Table 2: does Fusion help, or harm?", note=note
    ), runs.caption


def _gain(shelf: Shelf) -> Drawn:
    tasks = set(shelf.all_of("Full fine-tuning", *SINGLE).table()["task"])
    runs = shelf.any_of("Full fine-tuning", *SINGLE, *MULTI, task=tasks)
    return gain_over_full(runs.table(beside="adapterfusion")), runs.caption


def _attention(shelf: Shelf, label: str = "Fusion", every_layer: bool = False) -> Drawn:
    table, source = shelf.probe("attention", label)
    order = {name: n for n, name in enumerate(table["part"].unique())}
    table = table.sort_values("task", key=lambda tasks: tasks.map(order), kind="stable")
    four = [1, 7, 9, 12] if table["layer"].max() == 12 and not every_layer else None  # those of the paper's Figure 4
    return fusion_attention(table, four), source + " · multi-task adapters" * (label != "Fusion")


def _muting(shelf: Shelf) -> Drawn:
    table, source = shelf.probe("muting", "Fusion")
    return attention_against_effect(table), source


def _lost(shelf: Shelf, probe: str, column: str, x: str, title: str) -> Drawn:
    """Tasks with several seeds get a line each, and the others share one."""
    table, source = shelf.probe(probe, "Fusion")
    repeated = table.groupby("task")["seed"].transform("nunique") > 1
    label = table["task"].where(repeated, "the one-seed tasks")
    return sweep(
        pd.DataFrame({"label": label, x: table[column], "points lost": table["lost"]}), x, "points lost", title=title
    ), source


def _forgetting(shelf: Shelf) -> Drawn:
    table, source = shelf.probe("forgetting", "Full fine-tuning, then MNLI", "Adapter, then MNLI")
    tasks = {"first": "sst2, learned before", "second": "mnli, being learned"}
    lines = table.rename(columns=tasks).melt(["label", "method", "step"], [*tasks.values()], "task", "accuracy")
    lines = lines.assign(label=lines["label"].str.removesuffix(", then MNLI"), step=lines["step"].astype(float))
    return sweep(lines, "step", "accuracy", title="Learning a second task in the same backbone", panel="task"), source


def _planted(shelf: Shelf) -> Drawn:
    runs = shelf.study("planted")
    title = "The planted experiment: which adapter does Fusion need?"
    table = runs.probe("muting").rename(columns={"weight": "mean attention", "lost": "points lost"})
    return weight_against_effect(table, "mean attention", "points lost", title=title), runs.caption


def figures(shelf: Shelf) -> dict[str, Drawing]:
    roberta = [f"{label} (RoBERTa)" for label in (*METHODS, *REDUCTIONS)]
    return {
        "scores": _scores,
        "table-1": partial(_table, labels=list(METHODS), title="Table 1: scores on each task"),
        "table-2": _table_2,
        "table-3": partial(_table, labels=REDUCTIONS, title="Table 3: bottlenecks of 384, 48 and 12"),
        "table-4": partial(_table, labels=roberta, title="Table 4: scores on RoBERTa"),
        "gain": _gain,
        "attention": _attention,
        "attention-all-layers": partial(_attention, every_layer=True),
        "attention-multi-task": partial(_attention, label=MULTI[1]),
        "muting": _muting,
        "pruning": partial(_lost, probe="pruning", column="k", x="adapters kept", title="Keeping the most attended"),
        "dropping": partial(_lost, probe="dropping", column="layer", x="layer", title="Dropping one layer's Fusion"),
        "forgetting": _forgetting,
        "planted": _planted,
        "trials": trials,
    }
