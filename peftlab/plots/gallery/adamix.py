"""AdaMix's stored figures."""

from functools import partial

import pandas as pd

from peftlab.plots import adamix
from peftlab.plots.comparisons import score_against_parameters, scores
from peftlab.plots.gallery.shelf import Drawing, Drawn, MissingRuns, Shelf, all_scores
from peftlab.plots.lines import learning_curves, sweep
from peftlab.plots.tables import score_table, text_table
from peftlab.results.metrics import TITLES
from peftlab.results.papers import COUNTERPARTS, under_our_task_names
from peftlab.results.runs import Results

MAIN = ("Head only", "Full fine-tuning", "Adapter", "AdaMix", "AdaMix, one expert")
# Our label, and the paper's table and row.
ABLATIONS = {
    "AdaMix": ("8", "AdaMix Adapter"),
    "AdaMix, no consistency": ("8", "AdaMix no consistency"),
    "AdaMix, no sharing": ("8", "AdaMix no sharing"),
    "AdaMix, sharing down": ("11", "AdaMix share down"),
    "AdaMix, one expert": ("", ""),
    "Adapter": ("", ""),
}


def _steps(runs: Results) -> str:
    steps = [len(r.curve["loss"]) for label, r in runs.records if label != "Untuned"]
    return " to ".join(f"{n:,}" for n in sorted({min(steps), max(steps)})) + " steps"


def _about(runs: Results) -> str:
    first = runs.table().iloc[0]
    return f"{first['task']}, {_steps(runs)}\n{first['backbone'].rpartition('/')[2]}"


def _source(runs: Results) -> str:
    """With the length of training, on which AdaMix depends more than the other methods."""
    return f"{runs.caption} · {_steps(runs)}"


def _routes(shelf: Shelf, task: str) -> Drawn:
    runs = shelf.any_of("AdaMix", task=task)
    table = runs.probe("routes")
    if table.empty:
        raise MissingRuns(f"No routes were compared on {task}.")
    measures = tuple(column for column in ("score", "log_loss", "calibration_error") if column in table)
    return adamix.merge_against_ensemble(table, measures, title=f"Merge or ensemble, on {task}?"), _source(runs)


def _figure_1(shelf: Shelf) -> Drawn:
    runs = shelf.all_of(*MAIN[:-1])  # the control has no STS-B
    return score_against_parameters(runs.table()), _source(runs)


def _glue(shelf: Shelf, number: int, suffix: str, backbone: str) -> Drawn:
    runs = shelf.any_of(*(label + suffix for label in MAIN))
    figure = score_table(runs.table(beside="adamix"), title=f"Table {number}: GLUE")
    return figure, f"{_source(runs)}. Published: {backbone}, on all rows"


def _all_routes(shelf: Shelf) -> tuple[pd.DataFrame, str]:
    """From the main study and from the ablations, with each task named by how long it trained."""
    tables, captions = [], []
    for runs in (shelf.runs, shelf.study("ablations")):
        tasks = dict.fromkeys(r.settings["task"] for _, r in runs.records if "routes" in r.probes)
        for one in (runs.only("AdaMix", task=task) for task in tasks):
            tables.append(one.probe("routes").assign(task=_about(one), metric=one.table()["metric"][0]))
        captions += [runs.only("AdaMix", task=set(tasks)).caption] if tasks else []
    if not tables:
        raise MissingRuns("No routes were compared in these runs.")
    return pd.concat(tables).drop_duplicates(), "\n".join(dict.fromkeys(captions))


def _table_7(shelf: Shelf) -> Drawn:
    (table, source), cells = _all_routes(shelf), {}
    for task, rows in adamix.ways(table).groupby("task", sort=False):
        seeds = rows.groupby(["way", "seed"], sort=False)[["score", "log_loss"]].mean().groupby("way", sort=False)
        mean, spread = seeds.mean(), seeds.std().fillna(0)["score"]
        cells[task] = {
            way: f"{'*' * int(score == mean['score'].max())}{score:.1f} ±{spread[way]:.1f}\n{loss:.3f}"
            for way, score, loss in mean.itertuples()
        }
    note = "score, mean ± standard deviation over seeds; log-loss in grey; no published values"
    return text_table(pd.DataFrame(cells), title="Table 7: four ways to predict", note=note), source


def _figure_4(shelf: Shelf) -> Drawn:
    table, source = _all_routes(shelf)
    # A table without this column drew its single routes with replacement.
    return adamix.violins(table.dropna(subset="calibration_error")), source


def _first_task(shelf: Shelf, *labels: str) -> Results:
    """The ablations' runs with those of these labels that are stored; with none named, all of them."""
    runs = shelf.study("ablations")
    return runs.only(*(label for label in labels if label in runs.labels), task=runs.table()["task"][0])


def _ensembles(shelf: Shelf) -> Drawn:
    runs = _first_task(shelf, "AdaMix")
    return adamix.merge_against_ensemble(runs.probe("routes"), tuple(adamix.AXES)), _source(runs)


def _course(shelf: Shelf) -> Drawn:
    runs = _first_task(shelf, "AdaMix")
    return adamix.during_training(runs.probe("routes-course")), f"{_source(runs)} · validation rows"


def _landscape(shelf: Shelf) -> Drawn:
    runs = _first_task(shelf, "AdaMix", "AdaMix, no consistency", "Adapter")
    table = pd.concat([runs.probe("landscape"), runs.probe("landscape-apart").assign(label="Adapters trained apart")])
    return adamix.landscape(table), _source(runs)


def _ablations(shelf: Shelf) -> Drawn:
    runs = shelf.study("ablations")
    runs = runs.only(*(label for label in ABLATIONS if label in runs.labels))
    cells = under_our_task_names("adamix").set_index(["table", "method", "task"])["value"].sort_index()

    def theirs(label: str, task: str) -> str:
        found = cells.get((*ABLATIONS[label], task))
        return "" if found is None else f"{found.mean():.1f}"

    more = {f"published\n{task}": {x: theirs(x, task) for x in runs.labels} for task in ("sst2", "mnli", "rte")}
    figure = score_table(runs.table(), title="Tables 8 and 11: each choice undone", more=pd.DataFrame(more))
    return figure, f"{_source(runs)}. Published: RoBERTa-large, on all rows"


def _ablation_scores(shelf: Shelf) -> Drawn:
    runs = _first_task(shelf, *ABLATIONS)
    return scores(runs.table(), title="Taking AdaMix apart"), _source(runs)


def _sweeps(shelf: Shelf) -> Drawn:
    runs = _first_task(shelf)
    table = runs.table()
    swept = {"experts": "experts=|one expert", "bottleneck": "bottleneck="}
    lines = [
        table[table["label"].str.contains(f"^AdaMix$|{labels}")].assign(
            option=option, size=table[option], label="AdaMix"
        )
        for option, labels in swept.items()
    ]
    both = pd.concat(line.sort_values("size") for line in lines)
    title = "Tables 9 and 10: more experts, and wider ones"
    return sweep(both, "size", "score", title=title, panel="option", log=True, span=8), _source(runs)


def _figure_7(shelf: Shelf) -> Drawn:
    runs = _first_task(shelf, "AdaMix", "AdaMix, sharing down", "AdaMix, no sharing", "Adapter")
    return learning_curves(runs.curves(), title="Figure 7: sharing and the training loss"), _source(runs)


def _generation(shelf: Shelf) -> Drawn:
    runs = shelf.study("generation")
    cells: dict[str, dict[str, str]] = {}
    theirs = under_our_task_names("adamix").groupby(["method", "task", "metric"])["value"].mean()
    rows = [(x, r.settings["task"], metric, value) for x, r in runs.records for metric, value in r.metrics.items()]
    table = pd.DataFrame(rows, columns=["label", "task", "metric", "value"])
    for (label, task, metric), values in table.groupby(["label", "task", "metric"], sort=False)["value"]:
        published = theirs.get((COUNTERPARTS["adamix"][label][0], task, metric))
        beneath = "" if published is None else f"\n{published * (100 if metric == 'ter' else 1):.1f}"
        spread = f" ±{values.std():.1f}" if len(values) > 1 else ""
        cells.setdefault(f"{TITLES[metric]}\n{task}", {})[label] = f"{values.mean():.1f}{spread}{beneath}"
    note = "mean ± standard deviation over seeds; lower TER is better; published (GPT-2 medium) in grey"
    return text_table(pd.DataFrame(cells), title="Tables 3 to 5: generation", note=note), _source(runs)


def _few_shot(shelf: Shelf) -> Drawn:
    runs = shelf.study("few-shot")
    return score_table(runs.table(), title="Table 6: thirty examples"), _source(runs)


def _splits(shelf: Shelf) -> Drawn:
    runs = shelf.study("few-shot")
    table = runs.table()
    table.loc[table["label"] == "Untuned", "method"] = "untuned"
    return scores(table, title="Thirty examples: a dot for each split"), _source(runs)


def figures(shelf: Shelf) -> dict[str, Drawing]:
    tasks = shelf.runs.table()["task"].unique()
    return {f"merge-against-ensemble-{task}": partial(_routes, task=task) for task in tasks} | {
        "scores": all_scores,
        "score-against-parameters": _figure_1,
        "table-1": partial(_glue, number=1, suffix=" (RoBERTa)", backbone="RoBERTa-large"),
        "table-2": partial(_glue, number=2, suffix="", backbone="BERT-base"),
        "table-7": _table_7,
        "violins": _figure_4,
        "ensembles": _ensembles,
        "course": _course,
        "landscape": _landscape,
        "ablations": _ablation_scores,
        "table-8": _ablations,
        "sweeps": _sweeps,
        "sharing": _figure_7,
        "generation": _generation,
        "few-shot": _few_shot,
        "few-shot-splits": _splits,
    }
