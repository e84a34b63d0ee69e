"""UniPELT's stored figures, under the paper's numbers where it has them."""

from typing import Any

import pandas as pd

from peftlab.plots.comparisons import bars, scores
from peftlab.plots.effects import verdicts
from peftlab.plots.gallery.shelf import Drawing, Drawn, Shelf, trials
from peftlab.plots.lines import sweep
from peftlab.plots.tables import score_table, text_table
from peftlab.plots.theme import colour, marker
from peftlab.plots.unipelt import GATES, alpha_sensitivity, gate_against_effect, gates
from peftlab.results.papers import COUNTERPARTS, published

METHODS = ("Head only", "Full fine-tuning", "BitFit", "Adapter", "Prefix", "LoRA", "UniPELT (AP)", "UniPELT")
MULTIPLIERS = (0.5, 1, 2, 3, 4)


def _conditions(table: pd.DataFrame) -> pd.Series:
    return table["task"] + ", " + table["train_size"].map("{:,} rows".format)


def _scores(shelf: Shelf) -> Drawn:
    runs = shelf.any_of(*METHODS)
    return scores(runs.table(beside="unipelt"), title="UniPELT, its parts and the baselines"), runs.caption


def _table_1(shelf: Shelf) -> Drawn:
    runs = shelf.any_of(*METHODS)
    return score_table(runs.table(beside="unipelt"), title="Table 1: scores with K training rows"), runs.caption


def _table_2(shelf: Shelf) -> Drawn:
    runs, cells = shelf.all_of(*METHODS[3:]), {}
    rows = {"best of A, P": ["Adapter", "Prefix"], "UniPELT (AP)": ["UniPELT (AP)"]}
    rows |= {"best of A, P, L": ["Adapter", "Prefix", "LoRA"], "UniPELT": ["UniPELT"]}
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
    return text_table(table, title="Table 2: against each task's best part", note=note), runs.caption


def _no_gates(shelf: Shelf) -> Drawn:
    labels = "UniPELT (AP)", "UniPELT (AP), no gates"
    runs = shelf.all_of(*labels)
    found = {
        f"{task}, {K:,} rows": runs.only(task=task, train_size=K).compare(*labels)
        for (task, K), _ in runs.table().groupby(["task", "train_size"], sort=False)
    }
    found["all together (published on all data)"] = runs.compare(*labels)
    rows = pd.DataFrame({"claim": name, **vars(gap), "verdict": gap.verdict()} for name, gap in found.items())
    paper = published("unipelt").query("table == '3' and task == 'avg'").set_index("method")["value"]
    rows.loc[len(rows) - 1, "published"] = paper["UniPELT (AP)"] - paper["UniPELT (AP) NoGate"]
    return verdicts(rows, title="Do the gates help? UniPELT (AP) with them, less without"), runs.caption


def _table_4(shelf: Shelf) -> Drawn:
    runs = shelf.study("costs")
    table, full = runs.table(), "Full fine-tuning"
    sizes = table.groupby("label", sort=False)[["percent", "trained", "stored"]].first()

    def relative(times: pd.DataFrame, column: str) -> pd.Series:
        by_seed = times.pivot_table(column, "seed", "label")
        shares = by_seed.div(by_seed[full], axis=0) * 100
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
        name: {
            label: ours[label] + (f"\n{paper[COUNTERPARTS['unipelt'][label][0], metric]:g}%" if metric else "")
            for label in sizes.index
        }
        for name, (ours, metric) in columns.items()
    }
    note = "share of full fine-tuning's; times are the median and range of the repeats; published in grey"
    used = runs.records[0][1].environment
    machine = f"{used['threads']} threads of {used['hardware']}" if used["device"] == "cpu" else used["hardware"]
    return text_table(
        pd.DataFrame(cells), title="Table 4: what each method costs", note=note
    ), f"{runs.caption} · {machine}"


def _bottleneck(shelf: Shelf) -> Drawn:
    sizes = [f"Adapter, bottleneck {m}" for m in (48, 64, 128, 256)]
    runs = shelf.all_of(*sizes, "UniPELT (AP)", "UniPELT")
    table = runs.table(beside="unipelt")
    adapters = table[table["label"].isin(sizes)].astype({"bottleneck": int}).assign(label="Adapter")
    title = "Figure 2: would a larger adapter do as well?"
    figure = sweep(
        adapters.rename(columns={"score": "Matthews correlation"}),
        "bottleneck",
        "Matthews correlation",
        title=title,
        log=True,
    )
    ax = figure.axes[0]
    ax.lines[0].set_label("Adapter")
    for (label, method), seeds in table[~table["label"].isin(sizes)].groupby(["label", "method"], sort=False):
        look: dict[str, Any] = {"color": colour(method), "marker": marker(method), "markersize": 9, "clip_on": False}
        ax.axhline(seeds["score"].mean(), label=label, lw=2.5 if method == "unipelt" else 1.2, **look)
        ax.axhline(seeds["published"].mean(), label=f"{label}, published", ls=":", mfc="white", **look)
    ax.set_ylim(bottom=0)
    ax.legend(loc="center left", bbox_to_anchor=(1.04, 0.5), frameon=False, fontsize=9)
    return figure, runs.caption


def _prefix_length(shelf: Shelf) -> Drawn:
    runs = shelf.all_of("Prefix", "Prefix, length 50")
    table = runs.table(beside="unipelt").replace({"label": {"Prefix": "Prefix, length 10"}})
    return score_table(table, title="A prefix of 10 against one of 50"), runs.caption


def _alpha(shelf: Shelf) -> Drawn:
    runs = shelf.any_of(*(f"LoRA ×{s:g}" for s in MULTIPLIERS))
    return alpha_sensitivity(runs.table(), runs.curves()), runs.caption


def _alpha_against_rate(shelf: Shelf) -> Drawn:
    knobs = {"LoRA ×{:g}": "multiplier α/r", "LoRA, rate for ×{:g}": "learning rate"}
    arms = {label.format(s): (knob, s / 2) for label, knob in knobs.items() for s in MULTIPLIERS}
    runs = shelf.all_of(*arms)
    table = runs.table()
    knob, factor = zip(*table["label"].map(arms), strict=True)
    table = pd.DataFrame({"label": knob, "factor": factor, "test score": table["score"], "panel": _conditions(table)})
    title = "Scaling LoRA's multiplier, or its learning rate"
    return sweep(table, "factor", "test score", title=title, panel="panel", span=10), runs.caption


def _gates(shelf: Shelf) -> Drawn:
    table, _ = shelf.probe("gates", "UniPELT")
    runs = shelf.any_of("UniPELT", train_size=table["train_size"].min())
    return gates(runs.probe("gates"), title="UniPELT's gates by task (band: seeds)"), runs.caption


def _gate_spread(shelf: Shelf) -> Drawn:
    table, source = shelf.probe("gate-spread", "UniPELT")
    return gates(table, title="UniPELT's gates by layer (band: the middle 90% of the examples)"), source


def _gate_course(shelf: Shelf) -> Drawn:
    table, source = shelf.probe("gate-course", "UniPELT")
    means = table.groupby(["task", "seed", "step", "part"], sort=False, as_index=False)["value"].mean()
    lines = means.assign(label=means["part"], method=[GATES[part][0] for part in means["part"]])
    lines = lines.rename(columns={"value": "mean gate"}).astype({"step": float})
    return sweep(lines, "step", "mean gate", title="The gates during training", panel="task", span=0.5), source


def _removal(shelf: Shelf) -> Drawn:
    table, source = shelf.probe("removal", "UniPELT")
    return gate_against_effect(table), source


def _clamping(shelf: Shelf) -> Drawn:
    table, source = shelf.probe("clamping", "UniPELT")
    name = "mean change in probability"
    means = table.groupby("change", sort=False)["shift"].mean().rename_axis("label").reset_index(name=name)
    return bars(means.assign(method="unipelt"), name, title="Holding the gates still", form="{:.3f}"), source


def _padding(shelf: Shelf) -> Drawn:
    table, source = shelf.probe("padding", "UniPELT, gates over padding", "UniPELT")
    x, y = "length that the batch is padded to", "% of predictions that differ\nfrom those at length 128"
    names = {"UniPELT": "mean over real tokens", "UniPELT, gates over padding": "mean over padding too"}
    lines = pd.DataFrame({"label": table["label"].map(names), x: table["length"], y: table["flipped"]})
    return sweep(lines, x, y, title="The same sentences, in batches of different lengths"), source


def figures(shelf: Shelf) -> dict[str, Drawing]:
    return {
        "scores": _scores,
        "table-1": _table_1,
        "table-2": _table_2,
        "no-gates": _no_gates,
        "table-4": _table_4,
        "bottleneck": _bottleneck,
        "prefix-length": _prefix_length,
        "alpha-sensitivity": _alpha,
        "alpha-against-rate": _alpha_against_rate,
        "gates": _gates,
        "gate-spread": _gate_spread,
        "gate-course": _gate_course,
        "removal": _removal,
        "clamping": _clamping,
        "padding": _padding,
        "trials": trials,
    }
