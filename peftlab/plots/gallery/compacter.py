"""Compacter's stored figures."""

from contextlib import suppress
from functools import partial

import pandas as pd

from peftlab.plots.comparisons import score_against_parameters, scores
from peftlab.plots.gallery.shelf import Drawing, Drawn, MissingRuns, Shelf, trials
from peftlab.plots.lines import sweep
from peftlab.plots.tables import score_table, text_table
from peftlab.results.claimed import FULL, GLUE, SUPERGLUE
from peftlab.results.papers import published
from peftlab.results.runs import Results

SMALL, SAID = "Compacter++", "Intrinsic-SAID"
# Our label, and the paper's name for the method.
METHODS = {
    "Untuned": "", "Head only": "", FULL: "Fine-tuning", "Houlsby adapter": "Adapter",
    "Pfeiffer adapter": "Pfeiffer-Adapter", "AdapterDrop": "AdapterDrop", "Low-rank adapter": "Adapter-LowRank",
    "Prompt tuning": "Prompt tuning", "Prompt tuning, random": "Prompt tuning", SAID: SAID, "BitFit": "BitFit",
    "PHM adapter": "PHM-Adapter (n=12)", "Compacter": "Compacter", SMALL: SMALL,
}  # fmt: skip
ABLATIONS = [SMALL, *(f"{SMALL}, {change}" for change in ("own A", "dense B", "frozen norms")), "Norms only"]


def _table(runs: Results) -> pd.DataFrame:
    """The untuned model's run is one of norms at a rate of zero, so nothing in it trained."""
    table = runs.table(beside="compacter")
    table.loc[table["label"] == "Untuned", ["method", "percent", "stored"]] = ["untuned", 0, 0]
    return table


def _papers(label: str, metric: str, table: str) -> float:
    cells = published("compacter").query("metric == @metric and table == @table")
    return float(cells.loc[cells["method"] == METHODS.get(label), "value"].mean())


def _figure_1(shelf: Shelf, with_said: bool) -> Drawn:
    """Intrinsic-SAID is slow, and may have fewer tasks than the rest. An average needs the same for all."""
    labels = shelf.any_of(*METHODS, task=GLUE).labels
    runs = shelf.all_of(*(label for label in labels if with_said or label != SAID), task=GLUE)
    if not with_said and runs.table()["task"].nunique() == shelf.all_of(*labels, task=GLUE).table()["task"].nunique():
        raise MissingRuns("Every stored task has Intrinsic-SAID, so compacter-score-against-parameters shows them all.")
    table = _table(runs)
    if table["task"].nunique() > 1:  # tasks differ in their seeds, and each must count once
        table = table.groupby(["label", "method", "percent", "task"], as_index=False)["score"].mean().assign(seed=0)
    with suppress(MissingRuns):
        memory = shelf.study("costs").probe("cost").groupby("method")["memory_mb"].mean()
        table["memory_mb"] = table["method"].map(memory)
    return score_against_parameters(table), runs.caption


def _scores(shelf: Shelf) -> Drawn:
    runs = shelf.any_of(*METHODS)
    return scores(_table(runs).drop(columns="published")), runs.caption


def _benchmark(shelf: Shelf, number: str, name: str, tasks: tuple[str, ...]) -> Drawn:
    runs = shelf.any_of(*METHODS, task=tasks)
    table = _table(runs)

    def beside(ours: str, theirs: float, form: str) -> str:
        return ours + (f"\n{form.format(theirs)}" if pd.notna(theirs) else "")

    more = {}
    for label, rows in table.groupby("label", sort=False):
        average, whole = _papers(label, "average", number), rows["task"].nunique() == table["task"].nunique()
        if pd.isna(average):
            average = _papers(FULL, "average", number) + _papers(label, "average_minus_full", number)
        more[label] = {
            "average": beside(f"{rows.groupby('task')['score'].mean().mean():.1f}" * whole, average, "{:.1f}"),
            "percent\ntrained": beside(f"{rows['percent'].mean():.3g}", _papers(label, "params_pct", number), "{:g}"),
            "percent\ninvalid": f"{rows['invalid_percent'].mean():.1f}",
        }
    figure = score_table(table, title=f"Table {number}: {name}", more=pd.DataFrame(more).T)
    head = "The head, T5's output layer, is not counted"
    return figure, f"{runs.caption}. Published: T5-base, averaged over all of {name}. {head}"


def _table_3(shelf: Shelf) -> Drawn:
    runs = shelf.study("costs")
    cost = runs.probe("cost").groupby("label", sort=False)[["memory_mb", "step_seconds"]].mean()
    percent, cells = runs.table().groupby("label")["percent"].mean(), {}
    for label, row in cost.iterrows():
        cells[label] = {"percent\ntrained": f"{percent[label]:.3g}"}
        for column, name, what, form in [
            ("memory_mb", "MB", "memory", ",.0f"),
            ("step_seconds", "seconds\na step", "time", ".2f"),
        ]:
            change, theirs = 100 * (row[column] / cost[column][FULL] - 1), _papers(label, f"{what}_change_pct", "3")
            cells[label][name] = format(row[column], form)
            cells[label][f"{what}\nagainst full"] = f"{change:+.0f}%" * (
                label != FULL
            ) + f"\n{theirs:+.0f}%" * pd.notna(theirs)
    record = runs.records[0][1]
    machine = f"{record.environment['hardware']}, {record.environment['precision']}"
    about = f"{record.settings['backbone'].rpartition('/')[2]} · batches of {record.settings['recipe']['batch_size']}"
    source = f"Stored · {about} from {record.settings['task']} · {machine} · a new process for each measurement"
    note = "peak memory and time of training; published (T5-base on a GPU, at the largest batch that fits) in grey"
    return text_table(pd.DataFrame(cells).T, title="Table 3: what training costs", note=note), source


def _figure_4(shelf: Shelf) -> Drawn:
    runs = shelf.study("shrinking")
    table = runs.table().rename(columns={"train_size": "training rows"}).sort_values("training rows", kind="stable")
    panel = "task" if table["task"].nunique() > 1 else None
    return sweep(table, "training rows", "score", title="As the data shrinks", log=True, panel=panel), runs.caption


def _sweeps(shelf: Shelf) -> Drawn:
    swept = [label for label in shelf.runs.labels if label.startswith(f"{SMALL}, ") and "=" in label]
    runs = shelf.all_of(SMALL, *shelf.any_of(*swept).labels)
    table = runs.table().groupby(["label", "method", "n", "bottleneck", "seed"], as_index=False)["score"].mean()
    lines = [
        table[(table["label"] == SMALL) | table["label"].str.contains(f", {option}=")]
        .assign(option=option, value=table[option], label=SMALL)
        .sort_values("value")
        for option in ("n", "bottleneck")
    ]
    title = "Compacter++ at other sizes"
    return sweep(pd.concat(lines), "value", "score", title=title, panel="option", log=True, span=12), runs.caption


def _variants(shelf: Shelf, labels: list[str], title: str) -> Drawn:
    runs = shelf.all_of(*labels)
    table = runs.table()
    table["label"] += [f" ({size:,.0f})" if size else "" for size in table["stored"]]
    return scores(table, title=title), f"{runs.caption}. In brackets: parameters, without any output layer"


def figures(shelf: Shelf) -> dict[str, Drawing]:
    return {
        "score-against-parameters": partial(_figure_1, with_said=True),
        "average-against-parameters": partial(_figure_1, with_said=False),
        "scores": _scores,
        "table-1": partial(_benchmark, number="1", name="GLUE", tasks=GLUE),
        "table-2": partial(_benchmark, number="2", name="SuperGLUE", tasks=(*SUPERGLUE, "record")),
        "table-3": _table_3,
        "shrinking": _figure_4,
        "sweeps": _sweeps,
        "ablations": partial(_variants, labels=ABLATIONS, title="Taking Compacter++ apart"),
        "output-layer": partial(
            _variants, labels=[SMALL, f"{SMALL}, output layer", "Head only"], title="Training the output layer too"
        ),
        "trials": trials,
    }
