"""AdapterFusion's figures, drawn from stored runs and numbered as in the paper where it has them."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.adapterfusion import headline
from peftlab.papers.adapterfusion.arms import (
    ADAPTER_THEN_MNLI,
    FULL_THEN_MNLI,
    FUSION,
    FUSION_MULTI_TASK,
    LONGER,
    MULTI_TASK,
    REDUCTIONS,
)
from peftlab.papers.adapterfusion.plots import attention_against_effect, fusion_attention, gain_over_full
from peftlab.papers.adapterfusion.published import ROWS
from peftlab.papers.baselines import ADAPTER, FULL, HEAD, HOULSBY, on_roberta
from peftlab.papers.paper_runs import Drawing, Drawn, PaperRuns
from peftlab.papers.published import under_our_task_names
from peftlab.papers.shared_figures import trials
from peftlab.plots.comparisons import scores
from peftlab.plots.effects import weight_against_effect
from peftlab.plots.lines import sweep
from peftlab.plots.tables import score_table, text_table
from peftlab.results.runs import with_several_seeds

SINGLE, MULTI = (ADAPTER, FUSION), (MULTI_TASK, FUSION_MULTI_TASK)
METHODS = (HEAD, FULL, HOULSBY, ADAPTER, LONGER, FUSION, *MULTI)
THRESHOLD = 0.3  # As in the paper, a smaller difference than this counts as none.


def _scores(stored: PaperRuns) -> Drawn:
    runs = stored.any_of(*METHODS, task=with_several_seeds(stored.any_of(FUSION).table(), "task"))
    figure = scores(runs.table(beside="adapterfusion"), title="Fusion, its adapters and the baselines")
    return Drawn(figure, runs, f"{runs.caption}. Published: BERT-base, on all rows")


def _table(stored: PaperRuns, labels: Sequence[str], title: str, backbone: str = "BERT-base") -> Drawn:
    runs = stored.any_of(*labels)
    table = runs.table(beside="adapterfusion")
    by_size = table.sort_values("train_size", ascending=False, kind="stable")
    return Drawn(score_table(by_size, title=title), runs, f"{runs.caption}. Published: {backbone}, on all rows")


def _table_2(stored: PaperRuns) -> Drawn:
    runs = stored.all_of(*SINGLE)
    means = stored.any_of(*SINGLE, *MULTI).table().pivot_table("score", ["train_size", "task"], "label")
    means = means[::-1].droplevel("train_size")
    paper = under_our_task_names("adapterfusion").query("table == '2'")
    directions = paper.set_index(["method", "setting", "task"])["value"].sort_index()
    arrows, cells = {1: "↑", 0: "→", -1: "↓"}, {}
    for base in (label for label in (SINGLE[0], MULTI[0]) if label in means):
        for fusion in (label for label in (SINGLE[1], MULTI[1]) if label in means):
            method, rival = (ROWS[label].method for label in (fusion, base))
            theirs = directions[method, f"vs {rival}"].map(arrows)
            cells[f"{fusion}\nagainst {base}"] = {
                task: f"{arrows[int(gain > THRESHOLD) - int(gain < -THRESHOLD)]} {gain:+.1f}\n{theirs.get(task, '')}"
                for task, gain in (means[fusion] - means[base]).dropna().items()
            }
    note = f"points of score, rounded; → is within {THRESHOLD} before rounding; the paper's arrow in grey"
    return Drawn(
        text_table(pd.DataFrame(cells).reindex(means.index).T, title="Table 2: does Fusion help, or harm?", note=note),
        runs,
    )


def _gain(stored: PaperRuns) -> Drawn:
    tasks = set(stored.all_of(FULL, *SINGLE).table()["task"])
    runs = stored.any_of(FULL, *SINGLE, *MULTI, task=tasks)
    return Drawn(gain_over_full(runs.table(beside="adapterfusion")), runs)


def _attention(stored: PaperRuns, label: str = FUSION, every_layer: bool = False) -> Drawn:
    table, runs = stored.probe("attention", label)
    order = {name: n for n, name in enumerate(table["part"].unique())}
    table = table.sort_values("task", key=lambda tasks: tasks.map(order), kind="stable")
    # These are the layers that the paper's Figure 4 shows.
    four = [1, 7, 9, 12] if table["layer"].max() == 12 and not every_layer else None
    return Drawn(fusion_attention(table, four), runs, runs.caption + " · multi-task adapters" * (label != FUSION))


def _muting(stored: PaperRuns) -> Drawn:
    """A few target tasks get a panel each, with a point for each seed. More of them share their panels."""
    table, runs = stored.probe("muting", FUSION)
    if table["task"].nunique() > 3:
        return Drawn(attention_against_effect(table), runs)
    return Drawn(_muting_by_task(table, "Does attention mean use? Muting one adapter at a time"), runs)


def _muting_by_task(muting: pd.DataFrame, title: str) -> Figure:
    table = muting.rename(columns={"weight": "mean attention", "lost": "points lost"})
    return weight_against_effect(table, "mean attention", "points lost", title=title)


def _lost(stored: PaperRuns, probe: str, column: str, x: str, title: str) -> Drawn:
    """Draw the points of score lost against `column`. Tasks with several seeds get a panel each; the rest share one."""
    table, runs = stored.probe(probe, FUSION)
    repeated = table["task"].isin(with_several_seeds(table, "task"))
    lines = table.rename(columns={column: x, "lost": "points lost"})
    lines["panel"] = table["task"].where(repeated, "the tasks with one seed")
    figure = sweep(lines, x, "points lost", title=title, panel="panel")
    for ax in figure.axes:
        ax.set_ylim(table["lost"].min() - 1, table["lost"].max() + 1)
        ax.set_xticks(ax.get_xticks()[1::2] if len(ax.get_xticks()) > 10 else ax.get_xticks())
    return Drawn(figure, runs, f"{runs.caption}. A band spans the runs of its panel")


def _forgetting(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("forgetting", FULL_THEN_MNLI, ADAPTER_THEN_MNLI)
    tasks = {"first": "sst2, learned before", "second": "mnli, being learned"}
    lines = table.rename(columns=tasks).melt(["label", "method", "step"], [*tasks.values()], "task", "accuracy")
    lines = lines.assign(label=lines["label"].str.removesuffix(", then MNLI"), step=lines["step"].astype(float))
    return Drawn(
        sweep(lines, "step", "accuracy", title="Learning a second task in the same backbone", panel="task"), runs
    )


def _planted(stored: PaperRuns) -> Drawn:
    runs = stored.study("planted")
    return Drawn(_muting_by_task(runs.probe("muting"), "The planted experiment: which adapter does Fusion need?"), runs)


def figures(stored: PaperRuns) -> dict[str, Drawing]:
    roberta = [on_roberta(arm) for arm in (*METHODS, *REDUCTIONS.values())]
    return {
        "headline": headline.attention,
        "scores": _scores,
        "table-1": partial(_table, labels=list(METHODS), title="Table 1: scores on each task"),
        "table-2": _table_2,
        "table-3": partial(_table, labels=list(REDUCTIONS.values()), title="Table 3: bottlenecks of 384, 48 and 12"),
        "table-4": partial(_table, labels=roberta, title="Table 4: scores on RoBERTa", backbone="RoBERTa-base"),
        "gain": _gain,
        "attention": _attention,
        "attention-all-layers": partial(_attention, every_layer=True),
        "attention-multi-task": partial(_attention, label=FUSION_MULTI_TASK),
        "muting": _muting,
        "pruning": partial(_lost, probe="pruning", column="k", x="adapters kept", title="Keeping the most attended"),
        "dropping": partial(_lost, probe="dropping", column="layer", x="layer", title="Dropping one layer's Fusion"),
        "forgetting": _forgetting,
        "planted": _planted,
        "trials": trials,
    }
