"""The papers' grids name the stored runs, and a folder is all that a new paper needs."""

import dataclasses
import functools
from collections import Counter

import pytest
from tiny import QUICK

from peftlab import PeftlabError, papers, plots, results
from peftlab.errors import DataUnavailable
from peftlab.papers.adamix import claims as adamix_claims
from peftlab.papers.grids import all_studies
from peftlab.papers.paper import all_papers
from peftlab.results.claim import Claim
from peftlab.results.store import shipped_store
from peftlab.studies import grid, run_study
from peftlab.studies.arm import Search
from peftlab.studies.job import resolve_jobs
from peftlab.studies.scales import SCALES
from peftlab.tasks.load import TASKS, load_task

CLAIMS = {paper.name: paper.file("claims").CLAIMS for paper in all_papers()}


@pytest.mark.parametrize("name", shipped_store().studies())
def test_a_grid_still_gives_the_ids_of_its_stored_runs(name):
    try:
        nodes = resolve_jobs(grid(*name.rsplit("-", 1)))
    except DataUnavailable:
        pytest.skip("needs the tasks' rows")
    planned = {(label, run_id) for run_id, node in nodes.items() for label in node.labels}
    assert set(shipped_store().listed(name)) <= planned


@pytest.mark.parametrize("paper", CLAIMS)
def test_a_thorough_study_has_about_2000_test_rows_at_each_training_size(paper):
    jobs = {(job.settings["train_limit"], job.task): job for job in grid(paper, "thorough")}
    test_rows = Counter()
    for (size, task), job in jobs.items():
        sizes = {name: job.settings[name] for name in ("test_size", "official_test") if name in job.settings}
        try:
            test_rows[size] += len(load_task(task, **sizes).test)
        except DataUnavailable:
            pytest.skip("needs the tasks' rows")
    assert min(test_rows.values()) >= 1995  # docs/results.md reports the studies that are five rows short.


@pytest.mark.parametrize("scale", [scale for scale in SCALES if scale != "thorough"])
@pytest.mark.parametrize("paper", CLAIMS)
def test_every_grid_resolves_and_holds_what_its_claims_compare(paper, scale, monkeypatch):
    rows = load_task("toy-sentiment")

    def stand_in(name, train_size=None, **sizes):
        return dataclasses.replace(rows, info=TASKS[name], train=rows.train[:train_size])

    monkeypatch.setattr("peftlab.studies.job.load_task", stand_in)
    monkeypatch.setattr("peftlab.tasks.task.Task.fingerprint", property(lambda task: str(len(task.train))))

    @functools.cache
    def labels(study):
        return {label for node in resolve_jobs(grid(study, scale)).values() for label in node.labels}

    for claim in CLAIMS[paper] if scale in ("reference", "paper") else CLAIMS[paper][:4]:
        assert set(claim.labels) <= labels(paper + claim.study) or (scale != "paper" and "RoBERTa" in claim.text)


def test_the_papers_pool_names_the_tasks_that_it_goes_without(monkeypatch):
    def load(name):
        if name in absent:
            raise DataUnavailable(f"No rows for {name}")

    monkeypatch.setattr("peftlab.studies.job.load_task", load)
    absent = {"argument", "hellaswag"}
    with pytest.warns(UserWarning, match="goes without hellaswag, argument"):
        assert {len(job.adapters) for job in grid("adapterfusion", "paper")} == {0, 14}
    absent = set(TASKS)
    with pytest.raises(PeftlabError, match="No rows for mnli"):
        grid("adapterfusion", "paper")


def test_a_search_tries_four_rates_or_more_on_seeds_of_its_own_and_cannot_see_the_test_rows():
    for name in (name for name, study in all_studies().items() if name.endswith("-trials") and "thorough" in study):
        rates, seeds, size = {}, (1000, 1001), "train_limit"
        if name == "defaults-trials":
            seeds, size = (1000, 1001, 1002, 1003), "train_size"
        for job in grid(name, "thorough"):
            assert job.settings["seed"] in seeds and job.settings["test_size"] == 1
            rates.setdefault((job.label, job.settings[size]), set()).add(job.settings["lr"])
        assert min(map(len, rates.values())) >= 4
        with pytest.raises(PeftlabError, match="Leave the seeds out"):
            grid(name, "thorough", seeds=3)
    assert Search(5e-5, 1e-3).rates == [5e-5, 1e-4, 2e-4, 5e-4, 1e-3]


def test_seeds_tasks_and_methods_select_a_part_of_a_grid():
    jobs = grid("unipelt", "reference", seeds=2, first_seed=7, tasks=["mrpc"], methods=["lora", "full"])
    assert sorted((job.method, job.task, job.settings["seed"]) for job in jobs) == [
        (method, "mrpc", seed) for method in ("full", "lora") for seed in (7, 8)
    ]
    for wrong, words in [
        ({"tasks": ["mrcp"]}, "mrpc"),
        ({"seeds": 0}, "one seed or more"),
        ({"first_seed": 2}, "both"),
    ]:
        with pytest.raises(PeftlabError, match=words):
            grid("unipelt", "reference", **wrong)


def test_a_claim_with_a_typed_label_is_an_error(monkeypatch):
    monkeypatch.setattr(adamix_claims, "CLAIMS", [Claim("It wins", None, adamix_claims.ADAMIX, "Adaptor")])
    with pytest.raises(PeftlabError, match="gives 'Adaptor' as text"):
        results.claims("adamix")


TINY_PAPER = {
    "__init__": """
from peftlab.papers.paper import Paper

PAPER = Paper(__name__, arxiv="2106.10199")
""",
    "grids": """
from peftlab.papers.baselines import BITFIT, HEAD
from peftlab.studies.table import Row, Setup

STUDIES = {"biases": {"smoke": [Row(["toy-sentiment"], [HEAD, BITFIT], 2, Setup(SETTINGS))]}}
""",
    "claims": """
from peftlab.papers.baselines import BITFIT, HEAD
from peftlab.results.claim import Claim

CLAIMS = [Claim("Biases beat a head alone", None, BITFIT, HEAD)]
""",
    "figures": """
from peftlab.papers.shared_figures import all_scores


def figures(stored):
    return {"scores": all_scores}
""",
}


def test_a_new_folder_is_a_new_paper(backbones, tmp_path, monkeypatch):
    (tmp_path / "biases").mkdir()
    for name, source in TINY_PAPER.items():
        settings = repr({"backbone": backbones["bert"], **QUICK})
        (tmp_path / "biases" / f"{name}.py").write_text(source.replace("SETTINGS", settings))
    monkeypatch.setattr(papers, "__path__", [*papers.__path__, str(tmp_path)])

    store = tmp_path / "store"
    scores = (
        run_study("biases-smoke", grid("biases", "smoke"), store=store).results.table().groupby("label").score.mean()
    )
    (claim,) = results.claims(store=store).query("seeds > 0").itertuples()
    assert (claim.paper, claim.seeds) == ("biases", 2)
    assert claim.effect == pytest.approx(scores["BitFit"] - scores["Head only"])
    drawn = plots.redraw(tmp_path / "figures", store=store)
    assert [path.name for path in drawn] == ["biases-scores.png", "biases-verdicts.png"]
