"""Statistics, claims, stored runs and figures."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from peftlab import PeftlabError, plots, results
from peftlab.files import shipped
from peftlab.papers.paper import all_papers
from peftlab.papers.published import with_published
from peftlab.plots.theme import png
from peftlab.results import statistics
from peftlab.results.metrics import score
from peftlab.results.record import Record
from peftlab.results.statistics import Comparison

CLAIMS = {paper.name: paper.file("claims").CLAIMS for paper in all_papers()}


def record(right, seed=0, task="t", validation=0.0, data="rows"):
    settings = {"method": "lora", "task": task, "seed": seed, "data": data}
    fields = {"labels": [1] * len(right), "predictions": np.asarray(right, int).tolist(), "rows": {"train": 9}}
    score = 100 * np.mean(right)
    return Record(id="", settings=settings, metric="accuracy", score=score, validation_score=validation, **fields)


@pytest.mark.parametrize(("seed_noise", "row_noise"), [(0.04, 0.0), (0.0, 0.25), (0.02, 0.15)])
def test_the_interval_covers_the_true_effect(seed_noise, row_noise):
    """Method a is 3 points better on the population; seeds and test rows each favour one or the other."""
    random, trials, covered, by_seeds_alone, widths, effects = np.random.default_rng(0), 400, 0, 0, [], []
    for _ in range(trials):
        luck, favour = random.random(300), row_noise * random.choice([-1, 1], 300)

        def run(p, luck=luck):
            fresh = random.random(300) < 0.1  # most rows go the same way under every seed
            return record(np.where(fresh, random.random(300), luck) < p + random.normal(0, seed_noise))

        pairs = [(run(0.63 + favour), run(0.60)) for _ in range(3)]
        found = statistics.compare([pairs])
        covered += found.low <= 3 <= found.high
        by_seeds_alone += stats.ttest_1samp([a.score - b.score for a, b in pairs], 3).pvalue > 0.05
        widths.append(found.high - found.low)
        effects.append(found.effect)
    assert covered / trials >= 0.94
    assert np.mean(widths) < 2 * 4.31 * np.std(effects) * 1.1  # no wider than t with two degrees of freedom asks
    if not seed_noise:
        assert by_seeds_alone / trials < 0.9


@pytest.mark.parametrize(
    ("low", "high", "margin", "verdict"),
    [
        (0.1, 2, None, "supported"),
        (-2, -0.1, None, "contradicted"),
        (-0.5, 2, None, "not resolved at this scale"),
        (-0.5, 2, 1, "supported"),
        (-3, -0.5, 1, "not resolved at this scale"),
        (-3, -1.5, 1, "contradicted"),
        (None, None, None, "not resolved at this scale"),
    ],
)
def test_verdicts(low, high, margin, verdict):
    assert Comparison(0, low, high, 3).verdict(margin) == verdict


def test_the_rival_is_chosen_on_validation_and_runs_are_paired():
    def runs(right, validation, seeds=(0, 1)):
        return [record([1] * right + [0] * (10 - right), seed, validation=validation) for seed in seeds]

    live = results.Results({"a": runs(7, 0, (0, 1, 2)), "lucky": runs(9, 50), "validated": runs(6, 60)})
    found = live.compare("a", ["lucky", "validated"])
    assert (found.effect, found.seeds) == (pytest.approx(10), 2)
    with pytest.raises(PeftlabError, match="different rows"):
        results.Results({"a": record([1, 0]), "b": record([1, 0], data="other")}).compare("a", "b")


AVERAGE = "task == 'avg' and metric != 'average_minus_full' and "
PUBLISHED_AS = {  # for each claim in order: which rows, and the two methods there
    "adapterfusion": [
        (AVERAGE + "table == '1'", *pair)
        for pair in [("Fusion w/ ST-A", "ST-A"), ("Fusion w/ ST-A", "Full"), ("ST-A", "ST-A Houlsby"), ("ST-A", "Head")]
    ]
    + [
        ("table == '1' and task in ['MRPC', 'RTE', 'CB']", "Fusion w/ ST-A", "ST-A"),
        ("table == '1' and task in ['MNLI', 'QQP']", "ST-A", "Fusion w/ ST-A"),
        (AVERAGE + "table == '1'", "Fusion w/ MT-A", "MT-A"),
    ],
    "compacter": [
        *(
            (AVERAGE + "table == '1'", "Compacter" + plus, rival)
            for plus, rival in [("", "Fine-tuning"), ("++", "Fine-tuning"), ("", "Adapter"), ("", "BitFit")]
        ),
        (AVERAGE + "table == '1'", "Fine-tuning", "BitFit"),
        *((AVERAGE + "table == '2'", "Compacter" + plus, "Fine-tuning") for plus in ("", "++")),
        *((f"metric == '{x}_change_pct'", None, m) for m in ("Compacter++", "BitFit") for x in ("memory", "time")),
        *(("metric == 'memory_change_pct'", method, None) for method in ("Prompt tuning", "Intrinsic-SAID")),
    ],
    "unipelt": [
        *(
            (AVERAGE + f"table == '{table}' and setting == 'K={K}'", "UniPELT (APL)", rival)
            for K, best in [(100, "Adapter"), (500, "Adapter"), (1000, "LoRA")]
            for table, rival in [(1, best), (1, "Fine-tuning"), (2, "max(A;P;L)")]
        ),
        (AVERAGE + "table == '3'", "UniPELT (APL)", "Adapter"),
        (AVERAGE + "table == '3'", "UniPELT (AP)", "UniPELT (AP) NoGate"),
        *[("metric == 'params_pct'", "UniPELT (APL)", None)] * 2,
        ("metric == 'train_time_pct_of_full'", "Fine-tuning", "UniPELT (APL)"),
        ("metric == 'inference_time_pct_of_full'", "UniPELT (APL)", "Fine-tuning"),
    ],
    "adamix": [
        (AVERAGE + "table == '2'", "AdaMix Adapter", "Houlsby Adapter"),
        (AVERAGE + "table == '2'", "AdaMix Adapter", "Fine-tuning"),
        ("task == 'RTE' and table == '8'", "AdaMix Adapter", "AdaMix no consistency"),
        ("task == 'RTE' and table == '8'", "AdaMix Adapter", "AdaMix no sharing"),
        (AVERAGE + "table == '1'", "AdaMix Adapter", "Fine-tuning"),
        ("task == 'E2E' and metric == 'bleu'", "AdaMix LoRA", "LoRA (reproduced)"),
    ],
}


@pytest.mark.parametrize("paper", CLAIMS)
def test_a_claims_published_effect_is_in_the_papers_tables(paper):
    numbered = [claim for claim in CLAIMS[paper] if claim.published is not None]
    for claim, (rows, a, b) in zip(numbered, PUBLISHED_AS[paper], strict=True):
        values = results.published(paper).query(rows).groupby("method")["value"].mean()
        assert claim.published == pytest.approx((values[a] if a else 0) - (values[b] if b else 0), abs=0.005), (
            claim.text
        )


def test_published_scores_stand_beside_the_same_method_task_size_and_metric():
    cells = [
        ("unipelt", "UniPELT", "sst2", "accuracy", 100, 82.36),
        ("unipelt", "Adapter", "sst2", "accuracy", 100, 80.48),
        ("unipelt", "Adapter", "sst2", "accuracy", 480, np.nan),
        ("unipelt", "Adapter", "mrpc", "accuracy", 100, np.nan),  # the paper has F1 there
        ("unipelt", "Head only", "sst2", "accuracy", 100, np.nan),
        ("adapterfusion", "Fusion", "rte", "accuracy", 1992, 76.82),
        ("adapterfusion", "Adapter", "rte", "accuracy", 1992, 71.04),
    ]
    for paper, label, task, metric, size, expected in cells:
        row = pd.DataFrame([{"label": label, "task": task, "metric": metric, "train_size": size}])
        assert with_published(row, paper).published.item() == pytest.approx(expected, nan_ok=True)


def test_a_quantitys_interval_is_the_t_interval():
    values = [3.0, 5.5, 4.0]
    found = statistics.over_seeds(values)
    assert (found.low, found.high) == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval()))


@given(st.lists(st.tuples(st.integers(0, 2), st.integers(-1, 2)), min_size=2, max_size=50), st.data())
def test_the_jackknife_equals_rescoring_without_each_block(pairs, data):
    metric = data.draw(st.sampled_from(["accuracy", "matthews", "f1", "macro_f1", "pearson"]))
    y, guess = np.array(pairs).T.clip(max=1 if metric == "f1" else 2)
    run = Record(id="", settings={}, metric=metric, labels=y.tolist(), predictions=guess.tolist())
    block = np.arange(len(y)) % statistics.BLOCKS
    expected = [score(metric, y[block != k], guess[block != k]) for k in np.unique(block)]
    assert statistics._leave_blocks_out(run) == pytest.approx(expected, abs=1e-9)


def test_claims_without_runs_are_not_tested():
    assert set(results.claims(scale="paper").verdict) == {"not tested"}


def test_every_shipped_record_opens_and_the_store_is_small():
    store = results.Store(shipped("data") / "store")
    assert len(store.results()) == len(list(store.folder.glob("runs/*"))) > 0
    synthetic = "adapterfusion-planted-quick", "catching-up-quick"
    for name in store.studies():
        assert set(store.results(name).table().data_source) == {"synthetic" if name in synthetic else "folder"}
    written = [value for _, r in store.results().records for value in r.labels + r.predictions]
    assert not any(isinstance(value, str) for value in written), "corpus text, or text that quotes it"
    assert sum(path.stat().st_size for path in store.folder.rglob("*")) < 20e6


def test_a_random_pass_counts_once_in_the_four_ways_to_predict():
    from peftlab.papers.adamix.plots import ways

    drawn = [("ensemble", T, repeat, [10, 40][repeat % 2] if T == 1 else 30) for repeat in range(3) for T in (1, 2)]
    fixed = [("fixed", 1, expert, expert) for expert in range(5)]
    means = ways(pd.DataFrame(drawn + fixed, columns=["mode", "passes", "repeat", "score"])).groupby("way").score.mean()
    assert means.to_dict() == {"one fixed expert": 2, "one random route": 25}


def test_the_defaults_learn_from_100_sentences():
    table = results.stored("defaults", scale="reference").table()
    assert (table.groupby("method").score.mean()[["pfeiffer", "lora", "unipelt"]] >= 78).all()


@pytest.mark.skipif(not Path(os.environ.get("PEFTLAB_DATA", "nowhere"), "qqp").is_dir(), reason="needs GLUE")
def test_figures_redraw_without_torch_and_match_the_committed_set(tmp_path):
    script = "import sys; from peftlab import plots; plots.redraw(sys.argv[1], thorough_first=True)"
    script += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    committed = Path(__file__).parents[2] / "figures"
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in committed.glob("*.png")}


def test_a_heat_map_puts_each_value_in_its_cell():
    cells = [(task, part, 1, value) for task, row in {"b": (0.1, 0.9), "a": (0.7, 0.3)}.items()
             for part, value in zip("za", row, strict=True)]  # fmt: skip
    ax = plots.fusion_attention(pd.DataFrame(cells, columns=["task", "part", "layer", "value"])).axes[0]
    assert ax.images[0].get_array().tolist() == [[0.7, 0.3], [0.1, 0.9]]  # The rows follow the columns' order.
    assert [tick.get_text() for tick in (*ax.get_yticklabels(), *ax.get_xticklabels())] == list("abza")


def test_paired_differences_draws_each_seed_as_a_mean_over_tasks():
    def runs(right_rows):
        return [record([1] * right + [0] * (20 - right), seed, task) for (task, seed), right in right_rows.items()]

    ahead = runs({("s", 0): 12, ("t", 0): 14, ("s", 1): 10, ("t", 1): 8, ("s", 2): 20})
    rival = runs(dict.fromkeys([("s", 0), ("t", 0), ("s", 1), ("t", 1), ("s", 2), ("t", 2)], 10))
    for run in ahead + rival:
        run.settings |= {"options": {}, "backbone": "b", "recipe": {"lr": 1}}
    (ax,) = plots.paired_differences(results.Results({"a": ahead, "b": rival}), "a", ["b"], title="").axes
    seeds, mean, _ = ax.collections
    assert seeds.get_offsets()[:, 0].tolist() == pytest.approx([15, -5])  # Seed 2 lacks a task, and is left out.
    assert mean.get_offsets()[0, 0] == pytest.approx(5)


def test_a_users_text_is_not_read_as_maths():
    text = r"$\nonsense{$"
    tokens = pd.DataFrame({"position": [0], "token": [text], "part": [text], "value": [1.0]})
    assert png(plots.stamp(plots.token_attention(tokens, title=text), text)).startswith(b"\x89PNG")


def test_crowded_names_of_lines_move_apart_and_leave_the_others_at_their_lines():
    from peftlab import plots

    ends = {"a": 100, "b": 99.9, "c": 99.8, "far": 50}
    table = pd.DataFrame(
        [(name, x, x * end) for name, end in ends.items() for x in (0, 1)], columns=["label", "x", "y"]
    )
    (ax,) = plots.labelled_lines(table, "x", "y", title="", y_range=(0, 100)).axes
    heights = {text.get_text(): text.get_position()[1] for text in ax.texts}
    assert heights == pytest.approx({"a": 1, "b": 0.93, "c": 0.86, "far": 0.5})


def test_two_lines_of_one_method_differ_in_style_and_say_so():
    table = pd.DataFrame({"label": ["a", "a", "b", "b"], "method": "adamix", "x": [1, 2] * 2, "y": [1, 2, 3, 4]})
    (ax,) = plots.labelled_lines(table, "x", "y", title="").axes
    assert [line.get_linestyle() for line in ax.lines] == ["-", "--"]
    assert {text.get_text() for text in ax.texts} == {"a", "b (dashed)"}


def test_a_point_that_would_hide_another_is_drawn_smaller():
    rows = [("a", "pfeiffer", 85.0), ("b", "adamix", 85.1), ("c", "lora", 70.0)]
    table = pd.DataFrame(rows, columns=["label", "method", "score"]).assign(percent=1.0, seed=0, metric="accuracy")
    (ax,) = plots.score_against_parameters(table).axes
    a, b, c = (points.get_sizes()[0] for points in ax.collections if points.get_label().endswith("%)"))
    assert b < a == c


def test_an_intervals_end_close_to_zero_shows_its_side():
    assert str(statistics.Comparison(0.12, -0.014, 0.26, 8)) == "+0.1 points (95% interval -0.01 to +0.3, 8 seeds)"


@pytest.mark.parametrize("values", [(0.21, 0.24), (0.15, 0.6), (0.6, 3), (3, 70), (1, 1e6)])
def test_a_log_axis_has_a_readable_scale_however_short_it_is(values):
    table = pd.DataFrame({"label": "a", "step": [1, 2], "loss": values})
    figure = plots.labelled_lines(table, "step", "loss", title="", log_y=True)
    png(figure)
    low, high = figure.axes[0].get_ylim()
    shown = [label for label in figure.axes[0].get_yticklabels() if low <= label.get_position()[1] <= high]
    assert 2 <= len(shown) <= 10 and all(float(x.get_text().replace(",", "")) > 0 for x in shown)
