"""Compacter's figures, drawn from stored runs."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

import pandas as pd

from peftlab.papers.baselines import FULL, HEAD, UNTUNED
from peftlab.papers.compacter import headline
from peftlab.papers.compacter.arms import DENSE_B, FROZEN_NORMS, NORMS, OUTPUT_LAYER, OWN_A, PLUS_PLUS, SAID
from peftlab.papers.compacter.claims import GLUE, NEW_TO_T5, SUPERGLUE
from peftlab.papers.compacter.published import NAMES
from peftlab.papers.paper_runs import Drawing, Drawn, MissingRuns, PaperRuns
from peftlab.papers.published import published
from peftlab.papers.shared_figures import trials
from peftlab.plots.comparisons import score_against_parameters, scores
from peftlab.plots.lines import name_x_axes_by_panel, sweep
from peftlab.plots.tables import score_table, text_table
from peftlab.results.runs import Results

METHODS = (UNTUNED, HEAD, *NAMES)
ABLATIONS = [PLUS_PLUS, OWN_A, DENSE_B, FROZEN_NORMS, NORMS]


def _methods(stored: PaperRuns) -> tuple[str, ...]:
    """The norms alone are a main method of the thorough study. The other scales have them among the ablations."""
    return (*METHODS, NORMS) if stored.scale == "thorough" else METHODS


def _table(runs: Results) -> pd.DataFrame:
    """Return the runs' table, in which the untuned model has no trained parameters.

    That model is run as layer-norm tuning with a learning rate of zero, so nothing in it is trained.
    """
    table = runs.table(beside="compacter")
    table.loc[table["label"] == UNTUNED, ["method", "percent", "stored"]] = ["untuned", 0, 0]
    return table


def _papers(label: str, metric: str, table: str) -> float:
    cells = published("compacter").query("metric == @metric and table == @table")
    return float(cells.loc[cells["method"] == NAMES.get(label), "value"].mean())


def _figure_1(stored: PaperRuns, with_said: bool) -> Drawn:
    """Draw the score against the number of parameters, with or without Intrinsic-SAID.

    Intrinsic-SAID is slow and may have run on fewer tasks, and an average needs the same tasks for every method.
    """
    labels = stored.any_of(*_methods(stored), task=GLUE).labels
    runs = stored.all_of(*(label for label in labels if with_said or label != SAID), task=GLUE)
    if not with_said and runs.table()["task"].nunique() == stored.all_of(*labels, task=GLUE).table()["task"].nunique():
        raise MissingRuns("Every stored task has Intrinsic-SAID, so compacter-score-against-parameters shows them all.")
    table = _table(runs)
    if table["task"].nunique() > 1:  # Tasks differ in their number of seeds, and each task must count once.
        table = table.groupby(["label", "method", "percent", "task"], as_index=False)["score"].mean().assign(seed=0)
    with suppress(MissingRuns):
        memory = stored.study("costs").probe("cost").groupby("method")["memory_mb"].mean()
        table["memory_mb"] = table["method"].map(memory)
    tasks = ", ".join(runs.table()["task"].unique())
    return Drawn(score_against_parameters(table, title=f"Score against parameters, on {tasks}"), runs)


def _scores(stored: PaperRuns) -> Drawn:
    runs = stored.any_of(*_methods(stored))
    return Drawn(scores(_table(runs).drop(columns="published")), runs)


def _benchmark(stored: PaperRuns, number: str, name: str, tasks: tuple[str, ...]) -> Drawn:
    runs = stored.any_of(*_methods(stored), task=tasks)
    table = _table(runs)
    head = "The head, T5's output layer, is not counted"
    if table["task"].isin(NEW_TO_T5).all():
        percent = table.groupby("label")["percent"].mean().map("{:.3g}".format).to_frame("percent\ntrained")
        title = f"Table {number}, on a task that the paper does not use"
        figure = score_table(table.drop(columns="published"), title=title, more=percent)
        return Drawn(figure, runs, f"{runs.caption}. {head}")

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
    return Drawn(figure, runs, f"{runs.caption}. Published: T5-base, averaged over all of {name}. {head}")


def _table_3(stored: PaperRuns) -> Drawn:
    runs = stored.study("costs")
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
    return Drawn(text_table(pd.DataFrame(cells).T, title="Table 3: what training costs", note=note), runs, source)


def _figure_4(stored: PaperRuns) -> Drawn:
    runs = stored.study("shrinking")
    table = runs.table().rename(columns={"train_size": "training rows"}).sort_values("training rows", kind="stable")
    panel = "task" if table["task"].nunique() > 1 else None
    return Drawn(sweep(table, "training rows", "score", title="As the data shrinks", log=True, panel=panel), runs)


def _sweeps(stored: PaperRuns) -> Drawn:
    swept = [label for label in stored.main.labels if label.startswith(f"{PLUS_PLUS}, ") and "=" in label]
    runs = stored.all_of(PLUS_PLUS, *stored.any_of(*swept).labels)
    table = runs.table().groupby(["label", "method", "n", "bottleneck", "seed"], as_index=False)["score"].mean()
    lines = [
        table[(table["label"] == PLUS_PLUS) | table["label"].str.contains(f", {option}=")]
        .assign(option=option, value=table[option], label=PLUS_PLUS)
        .sort_values("value")
        for option in ("n", "bottleneck")
    ]
    title = "Compacter++ at other sizes"
    figure = sweep(pd.concat(lines), "value", "score", title=title, panel="option", log=True, span=12)
    figure.axes[1].sharey(figure.axes[0])
    return Drawn(name_x_axes_by_panel(figure), runs)


def _variants(stored: PaperRuns, labels: Sequence[str], title: str) -> Drawn:
    runs = stored.all_of(*labels)
    table = runs.table()
    table["label"] += [f" ({size:,.0f})" if size else "" for size in table["stored"]]
    return Drawn(scores(table, title=title), runs, f"{runs.caption}. In brackets: parameters, without any output layer")


def figures(stored: PaperRuns) -> dict[str, Drawing]:
    return {
        "score-against-parameters": partial(_figure_1, with_said=True),
        "average-against-parameters": partial(_figure_1, with_said=False),
        "headline": headline.score_against_size,
        "scores": _scores,
        "table-1": partial(_benchmark, number="1", name="GLUE", tasks=GLUE),
        "table-2": partial(_benchmark, number="2", name="SuperGLUE", tasks=(*SUPERGLUE, "record")),
        "table-3": _table_3,
        "shrinking": _figure_4,
        "sweeps": _sweeps,
        "ablations": partial(_variants, labels=ABLATIONS, title="Taking Compacter++ apart"),
        "output-layer": partial(
            _variants, labels=[PLUS_PLUS, OUTPUT_LAYER, HEAD], title="Training the output layer too"
        ),
        "trials": trials,
    }
