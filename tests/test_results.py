"""Statistics, claims, stored runs and figures."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from peftlab import PeftlabError, plots, results
from peftlab.files import shipped
from peftlab.plots.theme import png
from peftlab.results import statistics
from peftlab.results.record import Record
from peftlab.results.statistics import Comparison
from peftlab.results.verdicts import CLAIMS


def record(right, seed=0, task="t", validation=0.0, data="rows"):
    settings = {"method": "lora", "task": task, "seed": seed, "data": data}
    fields = {"labels": [1] * len(right), "predictions": np.asarray(right, int).tolist(), "rows": {"train": 9}}
    score = 100 * np.mean(right)
    return Record(id="", settings=settings, metric="accuracy", score=score, validation_score=validation, **fields)


@pytest.mark.parametrize(("seed_noise", "row_noise"), [(0.04, 0.0), (0.0, 0.25), (0.02, 0.15)])
def test_the_interval_covers_the_true_effect(seed_noise, row_noise, monkeypatch):
    """Method a is 3 points better on the population; seeds and test rows each favour one or the other."""
    monkeypatch.setattr(statistics, "score", lambda _, y, guess: 100 * np.mean(y == guess))  # for speed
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
    ],
    "compacter": [
        (AVERAGE + "table == '1'", "Compacter" + plus, rival)
        for plus, rival in [("", "Fine-tuning"), ("++", "Fine-tuning"), ("", "Adapter"), ("", "BitFit")]
    ],
    "unipelt": [
        (AVERAGE + "table == '1' and setting == 'K=1000'", "UniPELT (APL)", "LoRA"),
        (AVERAGE + "table == '1' and setting == 'K=1000'", "UniPELT (APL)", "Fine-tuning"),
        (AVERAGE + "table == '2' and setting == 'K=1000'", "UniPELT (APL)", "max(A;P;L)"),
        (AVERAGE + "table == '3'", "UniPELT (AP)", "UniPELT (AP) NoGate"),
    ],
    "adamix": [
        (AVERAGE + "table == '2'", "AdaMix Adapter", "Houlsby Adapter"),
        (AVERAGE + "table == '2'", "AdaMix Adapter", "Fine-tuning"),
        ("task == 'RTE' and table == '8'", "AdaMix Adapter", "AdaMix no consistency"),
        ("task == 'RTE' and table == '8'", "AdaMix Adapter", "AdaMix no sharing"),
    ],
}


@pytest.mark.parametrize("paper", CLAIMS)
def test_a_claims_published_effect_is_in_the_papers_tables(paper):
    for claim, (rows, a, b) in zip(CLAIMS[paper], PUBLISHED_AS[paper], strict=True):
        values = results.published(paper).query(rows).set_index("method")["value"]
        assert claim.published == pytest.approx(values[a] - values[b], abs=0.005), claim.text


def test_claims_without_runs_are_not_tested():
    assert set(results.claims(scale="paper").verdict) == {"not tested"}


def test_every_shipped_record_opens_and_the_store_is_small():
    store = results.Store(shipped("data") / "store")
    assert len(store.results()) == len(list(store.folder.glob("runs/*"))) > 0
    assert set(store.results().table().data_source) == {"folder"}
    assert sum(path.stat().st_size for path in store.folder.rglob("*")) < 20e6
    assert (results.claims().seeds >= 3).all()


def test_the_defaults_learn_from_100_sentences():
    table = results.stored("defaults", scale="reference").table()
    assert (table.groupby("method").score.mean()[["pfeiffer", "lora", "unipelt"]] >= 78).all()


@pytest.mark.skipif(not Path(os.environ.get("PEFTLAB_DATA", "nowhere"), "qqp").is_dir(), reason="needs GLUE")
def test_the_shipped_runs_are_what_todays_grids_ask_for():
    from peftlab.studies import grid
    from peftlab.studies.job import resolve_jobs

    store = results.Store(shipped("data") / "store")
    for name in store.studies():
        nodes = resolve_jobs(grid(*name.rsplit("-", 1))).values()
        # On SST-2 only: a folder may hold other rows of the larger tasks than these runs saw.
        planned = {n.plan.id for n in nodes if n.plan.task.name == "sst2" and not n.needs}
        assert planned and planned <= set(store.results(name).table().id), name


def test_figures_redraw_without_torch_and_match_the_committed_set(tmp_path):
    script = "import sys; from peftlab import plots; plots.redraw(sys.argv[1]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)
    committed = Path(__file__).parents[1] / "figures"
    assert {path.name for path in tmp_path.iterdir()} == {path.name for path in committed.glob("*.png")}


def test_a_heat_map_puts_each_value_in_its_cell():
    cells = [(task, part, 1, value) for task, row in {"b": (0.1, 0.9), "a": (0.7, 0.3)}.items()
             for part, value in zip("za", row, strict=True)]  # fmt: skip
    ax = plots.fusion_attention(pd.DataFrame(cells, columns=["task", "part", "layer", "value"])).axes[0]
    assert ax.images[0].get_array().tolist() == [[0.1, 0.9], [0.7, 0.3]]
    assert [tick.get_text() for tick in (*ax.get_yticklabels(), *ax.get_xticklabels())] == list("baza")


def test_a_users_text_is_not_read_as_maths():
    text = r"$\nonsense{$"
    tokens = pd.DataFrame({"position": [0], "token": [text], "part": [text], "value": [1.0]})
    assert png(plots.stamp(plots.token_attention(tokens, title=text), text)).startswith(b"\x89PNG")
