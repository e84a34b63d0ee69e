"""UniPELT's figures, drawn from stored runs and numbered as in the paper where it has them."""

import pandas as pd

from peftlab.papers.baselines import ADAPTER, FULL
from peftlab.papers.paper_runs import Drawing, Drawn, PaperRuns
from peftlab.papers.published import published
from peftlab.papers.shared_figures import trials
from peftlab.papers.unipelt import headline
from peftlab.papers.unipelt.arms import (
    FIGURE_3,
    GATED,
    LONG_PREFIX,
    MULTIPLIERS,
    OVER_PADDING,
    PARTS,
    PREFIX,
    TABLE_1,
    UNGATED,
    UNIPELT,
    WIDER_ADAPTERS,
    lora_rate_for,
    lora_times,
)
from peftlab.papers.unipelt.plots import GATE_NAMES, GATES, alpha_map, alpha_sensitivity, gate_against_effect, gates
from peftlab.papers.unipelt.published import NAMES
from peftlab.plots.comparisons import bars, scores
from peftlab.plots.effects import verdicts
from peftlab.plots.line_chart import labelled_lines
from peftlab.plots.lines import sweep
from peftlab.plots.tables import score_table, text_table


def _conditions(table: pd.DataFrame) -> pd.Series:
    return table["task"] + ", " + table["train_size"].map("{:,} rows".format)


def _scores(stored: PaperRuns) -> Drawn:
    runs = stored.any_of(*TABLE_1)
    figure = scores(runs.table(beside="unipelt"), title="UniPELT, its parts and the baselines")
    return Drawn(figure, runs, f"{runs.caption}. Published: BERT-base")


def _table_1(stored: PaperRuns) -> Drawn:
    runs = stored.any_of(*TABLE_1)
    figure = score_table(runs.table(beside="unipelt"), title="Table 1: scores with K training rows")
    return Drawn(figure, runs, f"{runs.caption}. Published: BERT-base")


def _table_2(stored: PaperRuns) -> Drawn:
    runs, cells = stored.all_of(*PARTS, GATED, UNIPELT), {}
    rows = {"best of A, P": [ADAPTER, PREFIX], GATED: [GATED]}
    rows |= {"best of A, P, L": list(PARTS), UNIPELT: [UNIPELT]}
    for K, table in runs.table(beside="unipelt").groupby("train_size"):
        means = table.groupby(["task", "label"])[["score", "validation_score", "published"]].mean()
        for name, labels in rows.items():
            among = means[means.index.isin(labels, level="label")]
            by_task = among.groupby("task")
            chosen = among.loc[by_task["validation_score"].idxmax(), "score"].mean()
            paper = by_task["published"].max().mean()
            cells[name, f"K={K}\nchosen on validation"] = f"{chosen:.1f}"
            cells[name, f"K={K}\nchosen on the test"] = f"{by_task['score'].max().mean():.1f}" + (
                f"\n{paper:.1f}" if pd.notna(paper) else ""
            )
    table = pd.Series(cells).unstack(sort=False)
    note = "mean over our tasks; in grey the paper's mean over the same tasks, where the test chooses"
    return Drawn(text_table(table, title="Table 2: against each task's best part", note=note), runs)


def _no_gates(stored: PaperRuns) -> Drawn:
    labels = GATED, UNGATED
    runs = stored.all_of(*labels)
    found = {
        f"{task}, {K:,} rows": runs.only(task=task, train_size=K).compare(*labels)
        for (task, K), _ in runs.table().groupby(["task", "train_size"], sort=False)
    }
    found["all together (published on all data)"] = runs.compare(*labels)
    rows = pd.DataFrame({"claim": name, **vars(gap), "verdict": gap.verdict()} for name, gap in found.items())
    paper = published("unipelt").query("table == '3' and task == 'avg'").set_index("method")["value"]
    rows.loc[len(rows) - 1, "published"] = paper[NAMES[GATED]] - paper[NAMES[UNGATED]]
    return Drawn(verdicts(rows, title="Do the gates help? UniPELT (AP) with gates minus without"), runs)


def _table_4(stored: PaperRuns) -> Drawn:
    runs = stored.study("costs")
    table = runs.table()
    sizes = table.groupby("label", sort=False)[["percent", "trained", "stored"]].first()

    def relative(times: pd.DataFrame, column: str) -> pd.Series:
        by_seed = times.pivot_table(column, "seed", "label")
        shares = by_seed.div(by_seed[FULL], axis=0) * 100
        return shares.apply(lambda seeds: f"{seeds.median():.0f}% ({seeds.min():.0f}–{seeds.max():.0f})")

    columns = {
        "stored\nparameters": (sizes["percent"].map("{:.2f}%".format), "params_pct"),
        "trained\nparameters": ((sizes["percent"] * sizes["trained"] / sizes["stored"]).map("{:.2f}%".format), None),
        "training\ntime": (relative(table, "training_seconds"), "train_time_pct_of_full"),
        "inference\ntime": (
            relative(runs.probe("inference").query("form == 'merged'"), "seconds"),
            "inference_time_pct_of_full",
        ),
    }
    paper = published("unipelt").query("table == '4'").set_index(["method", "metric"])["value"]
    cells = {
        name: {label: ours[label] + (f"\n{paper[NAMES[label], metric]:g}%" if metric else "") for label in sizes.index}
        for name, (ours, metric) in columns.items()
    }
    note = "share of full fine-tuning's; times are the median and range of the repeats; published in grey"
    used = runs.records[0][1].environment
    machine = f"{used['threads']} threads of {used['hardware']}" if used["device"] == "cpu" else used["hardware"]
    return Drawn(
        text_table(pd.DataFrame(cells), title="Table 4: what each method costs", note=note),
        runs,
        f"{runs.caption} · {machine}",
    )


def _bottleneck(stored: PaperRuns) -> Drawn:
    runs = stored.all_of(*WIDER_ADAPTERS, GATED, UNIPELT)
    table = runs.table(beside="unipelt")
    is_adapter, y = table["label"].isin(WIDER_ADAPTERS), "Matthews correlation"
    adapters = table[is_adapter].astype({"bottleneck": int}).assign(label=ADAPTER)
    ours = table[~is_adapter].groupby(["label", "method"], as_index=False)[["score", "published"]].mean()
    theirs = ours.assign(label=ours["label"] + ", published", method="published", score=ours["published"]).dropna()
    levels = pd.concat([ours, theirs]).merge(adapters["bottleneck"].drop_duplicates(), how="cross")
    lines = pd.concat([adapters, levels]).rename(columns={"score": y})
    figure = labelled_lines(lines, "bottleneck", y, title="Figure 2: would a larger adapter do as well?")
    return Drawn(figure, runs, f"{runs.caption} · a dot for each seed of the adapter")


def _prefix_length(stored: PaperRuns) -> Drawn:
    runs = stored.all_of(PREFIX, LONG_PREFIX)
    table = runs.table(beside="unipelt").replace({"label": {PREFIX: "Prefix, length 10"}})
    return Drawn(score_table(table, title="A prefix of 10 against one of 50"), runs)


def _alpha(stored: PaperRuns) -> Drawn:
    runs = stored.any_of(*FIGURE_3)
    return Drawn(alpha_sensitivity(runs.table(), runs.curves()), runs)


def _alpha_against_rate(stored: PaperRuns) -> Drawn:
    knobs = {lora_times: "multiplier α/r", lora_rate_for: "learning rate"}
    arms = {arm_at(s): (knob, s / 2) for arm_at, knob in knobs.items() for s in MULTIPLIERS}
    runs = stored.all_of(*arms)
    table = runs.table()
    knob, factor = zip(*table["label"].map(arms), strict=True)
    table = pd.DataFrame({"label": knob, "factor": factor, "test score": table["score"], "panel": _conditions(table)})
    title = "Scaling LoRA's multiplier, or its learning rate"
    return Drawn(sweep(table, "factor", "test score", title=title, panel="panel", span=10), runs)


def _alpha_map(stored: PaperRuns) -> Drawn:
    runs = stored.study("alpha")
    return Drawn(alpha_map(runs.table()), runs)


def _gates(stored: PaperRuns) -> Drawn:
    table, probed = stored.probe("gates", UNIPELT)
    runs = probed.only(train_size=table["train_size"].min())
    return Drawn(gates(runs.probe("gates"), title="UniPELT's gates by task (band: seeds)"), runs)


def _gate_spread(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("gate-spread", UNIPELT)
    return Drawn(gates(table, title="UniPELT's gates by layer (band: the middle 90% of the examples)"), runs)


def _gate_course(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("gate-course", UNIPELT)
    means = table.groupby(["task", "seed", "step", "part"], sort=False, as_index=False)["value"].mean()
    lines = means.assign(label=means["part"].map(GATE_NAMES), method=[GATES[part][0] for part in means["part"]])
    lines = lines.rename(columns={"value": "mean gate"}).astype({"step": float})
    figure = labelled_lines(lines, "step", "mean gate", title="The gates during training", panel="task", y_range=(0, 1))
    return Drawn(figure, runs)


def _removal(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("removal", UNIPELT)
    return Drawn(gate_against_effect(table), runs)


def _clamping(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("clamping", UNIPELT)
    name = "mean change in probability"
    means = table.groupby("change", sort=False)["shift"].mean().rename_axis("label").reset_index(name=name)
    return Drawn(bars(means.assign(method="unipelt"), name, title="Holding the gates still", form="{:.3f}"), runs)


def _padding(stored: PaperRuns) -> Drawn:
    table, runs = stored.probe("padding", OVER_PADDING, UNIPELT)
    x, y = "length that the batch is padded to", "% of predictions that differ\nfrom those at length 128"
    names = {UNIPELT: "mean over real tokens", OVER_PADDING: "mean over padding too"}
    lines = pd.DataFrame({"label": table["label"].map(names), x: table["length"], y: table["flipped"]})
    return Drawn(sweep(lines, x, y, title="The same sentences, in batches of different lengths"), runs)


def figures(stored: PaperRuns) -> dict[str, Drawing]:
    return {
        "headline-alpha": headline.alpha,
        "headline-gates": headline.gates,
        "scores": _scores,
        "table-1": _table_1,
        "table-2": _table_2,
        "no-gates": _no_gates,
        "table-4": _table_4,
        "bottleneck": _bottleneck,
        "prefix-length": _prefix_length,
        "alpha-sensitivity": _alpha,
        "alpha-against-rate": _alpha_against_rate,
        "alpha-map": _alpha_map,
        "gates": _gates,
        "gate-spread": _gate_spread,
        "gate-course": _gate_course,
        "removal": _removal,
        "clamping": _clamping,
        "padding": _padding,
        "trials": trials,
    }
