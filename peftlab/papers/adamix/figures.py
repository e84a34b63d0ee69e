"""AdaMix's figures, drawn from stored runs."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

import pandas as pd
from matplotlib.figure import Figure

from peftlab.papers.adamix import headline, plots, triangles
from peftlab.papers.adamix.arms import ADAMIX, NO_CONSISTENCY, NO_SHARING, ONE_EXPERT, SHARING_DOWN
from peftlab.papers.adamix.published import ABLATIONS, COUNTERPARTS
from peftlab.papers.baselines import ADAPTER, FULL, HEAD, UNTUNED, on_roberta
from peftlab.papers.paper_runs import Drawing, Drawn, MissingRuns, PaperRuns
from peftlab.papers.published import under_our_task_names
from peftlab.papers.shared_figures import all_scores
from peftlab.plots.comparisons import score_against_parameters, scores
from peftlab.plots.lines import learning_curves, name_x_axes_by_panel, sweep
from peftlab.plots.tables import score_table, text_table
from peftlab.results.metrics import TITLES
from peftlab.results.runs import Results

MAIN = (HEAD, FULL, ADAPTER, ADAMIX, ONE_EXPERT)
UNDONE = (*ABLATIONS, ONE_EXPERT, ADAPTER)
BAND_OF_ROUTES = "Seeds are averaged. The band spans the choices of routes"


def _steps(runs: Results) -> str:
    steps = [len(r.curve["loss"]) for label, r in runs.records if label != UNTUNED]
    return " to ".join(f"{n:,}" for n in sorted({min(steps), max(steps)})) + " steps"


def _about(runs: Results) -> str:
    first = runs.table().iloc[0]
    return f"{first['task']}, {_steps(runs)}\n{first['backbone'].rpartition('/')[2]}"


def _source(runs: Results) -> str:
    """Return the runs' caption with the number of steps, on which AdaMix depends more than the other methods do."""
    return f"{runs.caption} · {_steps(runs)}"


def _routes(stored: PaperRuns, task: str) -> Drawn:
    runs = stored.any_of(ADAMIX, task=task)
    table = runs.probe("routes")
    if table.empty:
        raise MissingRuns(f"No routes were compared on {task}.")
    measures = tuple(column for column in ("score", "log_loss", "calibration_error") if column in table)
    figure = plots.merge_against_ensemble(table, measures, title=f"Merge or ensemble, on {task}?")
    return Drawn(figure, runs, f"{_source(runs)}. {BAND_OF_ROUTES}")


def _figure_1(stored: PaperRuns) -> Drawn:
    runs = stored.all_of(*MAIN[:-1])  # The one-expert control has no runs on STS-B.
    return Drawn(score_against_parameters(runs.table()), runs, _source(runs))


def _glue(stored: PaperRuns, number: int, arms: Sequence[str], backbone: str) -> Drawn:
    runs = stored.any_of(*arms)
    table = runs.table(beside="adamix")
    if table["published"].isna().all():
        figure = score_table(runs.table(), title=f"Table {number}, on a task that the paper does not use")
        return Drawn(figure, runs, _source(runs))
    figure = score_table(table, title=f"Table {number}: GLUE")
    return Drawn(figure, runs, f"{_source(runs)}. Published: {backbone}, on all rows")


def _all_routes(stored: PaperRuns) -> tuple[pd.DataFrame, Results, str]:
    """Gather the routing comparisons of the main study, and of the ablations if they are stored.

    A task's name includes its training steps.
    """
    studies = [stored.main]
    with suppress(MissingRuns):
        studies.append(stored.study("ablations"))
    tables, records, captions = [], [], []
    for runs in studies:
        tasks = dict.fromkeys(r.settings["task"] for _, r in runs.records if "routes" in r.probes)
        for one in (runs.only(ADAMIX, task=task) for task in tasks):
            tables.append(one.probe("routes").assign(task=_about(one), metric=one.table()["metric"][0]))
            records += [record for _, record in one.records]
        captions += [runs.only(ADAMIX, task=set(tasks)).caption] if tasks else []
    if not tables:
        raise MissingRuns("No routes were compared in these runs.")
    return pd.concat(tables).drop_duplicates(), Results({ADAMIX: records}, "Stored"), "\n".join(dict.fromkeys(captions))


def _table_7(stored: PaperRuns) -> Drawn:
    (table, runs, source), cells = _all_routes(stored), {}
    for task, rows in plots.ways(table).groupby("task", sort=False):
        seeds = rows.groupby(["way", "seed"], sort=False)[["score", "log_loss"]].mean().groupby("way", sort=False)
        mean, spread = seeds.mean(), seeds.std().fillna(0)["score"]
        cells[task] = {
            way: f"{'*' * int(score == mean['score'].max())}{score:.1f} ±{spread[way]:.1f}\n{loss:.3f}"
            for way, score, loss in mean.itertuples()
        }
    note = "score, mean ± standard deviation over seeds; log-loss in grey; no published values"
    return Drawn(text_table(pd.DataFrame(cells), title="Table 7: four ways to predict", note=note), runs, source)


def _figure_4(stored: PaperRuns) -> Drawn:
    table, runs, source = _all_routes(stored)
    # A table without this column sampled its single routes with replacement, so it is left out.
    if "calibration_error" not in table:
        raise MissingRuns("These runs sampled their single routes with replacement. Try the scale reference.")
    return Drawn(plots.violins(table.dropna(subset="calibration_error")), runs, source)


def _first_task(stored: PaperRuns, *labels: str) -> Results:
    """Return the ablation runs on the first task that have one of these labels, or all of them if no label is given."""
    runs = stored.study("ablations")
    return runs.only(*(label for label in labels if label in runs.labels), task=runs.table()["task"][0])


def _ensembles(stored: PaperRuns) -> Drawn:
    runs = _first_task(stored, ADAMIX)
    figure = plots.merge_against_ensemble(runs.probe("routes"), tuple(plots.AXES))
    return Drawn(figure, runs, f"{_source(runs)}. {BAND_OF_ROUTES}")


def _course(stored: PaperRuns) -> Drawn:
    runs = _first_task(stored, ADAMIX)
    return Drawn(plots.during_training(runs.probe("routes-course")), runs, f"{_source(runs)} · validation rows")


def _landscape(stored: PaperRuns, draw: Callable[[pd.DataFrame], Figure]) -> Drawn:
    runs = _first_task(stored, ADAMIX, NO_CONSISTENCY, ADAPTER)
    table = pd.concat([runs.probe("landscape"), runs.probe("landscape-apart").assign(label="Adapters trained apart")])
    return Drawn(draw(table), runs, _source(runs))


def _ablations(stored: PaperRuns) -> Drawn:
    runs = stored.study("ablations")
    runs = runs.only(*(label for label in UNDONE if label in runs.labels))
    cells = under_our_task_names("adamix").set_index(["table", "method", "task"])["value"].sort_index()

    def theirs(label: str, task: str) -> str:
        found = cells.get((*ABLATIONS[label], task)) if label in ABLATIONS else None
        return "" if found is None else f"{found.mean():.1f}"

    more = {f"published\n{task}": {x: theirs(x, task) for x in runs.labels} for task in ("sst2", "mnli", "rte")}
    figure = score_table(runs.table(), title="Tables 8 and 11: each choice undone", more=pd.DataFrame(more))
    return Drawn(figure, runs, f"{_source(runs)}. Published: RoBERTa-large, on all rows")


def _ablation_scores(stored: PaperRuns) -> Drawn:
    runs = _first_task(stored, *UNDONE)
    return Drawn(scores(runs.table(), title="Taking AdaMix apart"), runs, _source(runs))


def _sweeps(stored: PaperRuns) -> Drawn:
    runs = _first_task(stored)
    table = runs.table()
    swept = {"experts": "experts=|one expert", "bottleneck": "bottleneck="}
    lines = [
        table[table["label"].str.contains(f"^AdaMix$|{labels}")].assign(option=option, size=table[option], label=ADAMIX)
        for option, labels in swept.items()
    ]
    both = pd.concat(line.sort_values("size") for line in lines)
    title = "Tables 9 and 10: more experts, and wider ones"
    figure = sweep(both, "size", "score", title=title, panel="option", log=True, span=8)
    return Drawn(name_x_axes_by_panel(figure), runs, _source(runs))


def _figure_7(stored: PaperRuns) -> Drawn:
    runs = _first_task(stored, ADAMIX, SHARING_DOWN, NO_SHARING, ADAPTER)
    return Drawn(learning_curves(runs.curves(), title="Figure 7: sharing and the training loss"), runs, _source(runs))


def _generation(stored: PaperRuns) -> Drawn:
    runs = stored.study("generation")
    cells: dict[str, dict[str, str]] = {}
    theirs = under_our_task_names("adamix").groupby(["method", "task", "metric"])["value"].mean()
    rows = [(x, r.settings["task"], metric, value) for x, r in runs.records for metric, value in r.metrics.items()]
    table = pd.DataFrame(rows, columns=["label", "task", "metric", "value"])
    for (label, task, metric), values in table.groupby(["label", "task", "metric"], sort=False)["value"]:
        published = theirs.get((COUNTERPARTS[label].method, task, metric))
        beneath = "" if published is None else f"\n{published * (100 if metric == 'ter' else 1):.1f}"
        spread = f" ±{values.std():.1f}" if len(values) > 1 else ""
        cells.setdefault(f"{TITLES[metric]}\n{task}", {})[label] = f"{values.mean():.1f}{spread}{beneath}"
    note = "mean ± standard deviation over seeds; lower TER is better; published (GPT-2 medium) in grey"
    return Drawn(text_table(pd.DataFrame(cells), title="Tables 3 to 5: generation", note=note), runs, _source(runs))


def _few_shot(stored: PaperRuns) -> Drawn:
    runs = stored.study("few-shot")
    return Drawn(score_table(runs.table(), title="Table 6: thirty examples"), runs, _source(runs))


def _splits(stored: PaperRuns) -> Drawn:
    runs = stored.study("few-shot")
    table = runs.table()
    table.loc[table["label"] == UNTUNED, "method"] = "untuned"
    return Drawn(scores(table, title="Thirty examples: a dot for each split"), runs, _source(runs))


def figures(stored: PaperRuns) -> dict[str, Drawing]:
    tasks = stored.main.table()["task"].unique()
    return {f"merge-against-ensemble-{task}": partial(_routes, task=task) for task in tasks} | {
        "headline": headline.merging,
        "scores": all_scores,
        "score-against-parameters": _figure_1,
        "table-1": partial(_glue, number=1, arms=[on_roberta(arm) for arm in MAIN], backbone="RoBERTa-large"),
        "table-2": partial(_glue, number=2, arms=MAIN, backbone="BERT-base"),
        "table-7": _table_7,
        "violins": _figure_4,
        "ensembles": _ensembles,
        "course": _course,
        "landscape": partial(_landscape, draw=triangles.landscape),
        "landscape-scores": partial(_landscape, draw=triangles.score_triangles),
        "ablations": _ablation_scores,
        "table-8": _ablations,
        "sweeps": _sweeps,
        "sharing": _figure_7,
        "generation": _generation,
        "few-shot": _few_shot,
        "few-shot-splits": _splits,
    }
