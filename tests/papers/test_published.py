"""The transcribed numbers agree with arithmetic and with each other, and settings stay apart from scores."""

import pandas as pd
import pytest

from peftlab import PeftlabError, results
from peftlab.papers.adamix import grids as adamix
from peftlab.papers.paper import all_papers
from peftlab.papers.published import REPLICATIONS, published_settings, with_published
from peftlab.studies import grid

GLUE = {"MNLI", "QQP", "QNLI", "SST-2", "STS-B", "MRPC", "RTE", "CoLA"}


def attempt_cells() -> pd.DataFrame:
    return results.published("attempt").pivot(index="method", columns="task", values="value")


def adamix_runs() -> pd.DataFrame:
    return published_settings("adamix").pivot(index=["backbone", "task"], columns="name", values="value")


def test_attempts_averages_follow_from_its_cells() -> None:
    cells = attempt_cells()
    assert set(cells.index) == {"Fine-tuning", "Adapter", "AdapterDrop", "BitFit", "Prompt tuning"}
    printed = cells.pop("avg")
    assert set(cells.columns) == GLUE
    # The averages have one decimal, and full fine-tuning's 84.95 is printed as 84.9.
    assert cells.mean(axis=1, skipna=False).to_dict() == pytest.approx(printed.to_dict(), abs=0.0501)


def test_attempts_baselines_trail_full_fine_tuning_about_as_far_as_compacters() -> None:
    means = attempt_cells().drop(columns="avg").mean(axis=1)
    theirs = results.published("compacter").query("table == '1'").set_index(["metric", "method"])["value"]
    gaps = {method: theirs["average_minus_full", method] for method in ("AdapterDrop", "BitFit")}
    gaps["Adapter"] = theirs["average", "Adapter"] - theirs["average", "Fine-tuning"]
    assert (means - means["Fine-tuning"])[list(gaps)].to_dict() == pytest.approx(gaps, abs=0.25)


def test_the_averages_of_eight_and_of_eleven_numbers_differ() -> None:
    cells = results.published("compacter").query("table == '1' and method == 'Compacter++' and task in @GLUE")
    eight = cells.merge(results.published("attempt")[["task", "metric"]].drop_duplicates())
    assert (len(eight), len(cells)) == (8, 11)
    assert (eight["value"].mean(), cells["value"].mean()) == pytest.approx((85.00, 86.47), abs=0.005)


def test_compacters_shares_follow_from_the_shape_of_t5_base() -> None:
    width, blocks, bottleneck, n = 768, 12, 24, 4  # the encoder and the decoder have 12 blocks each
    norms, final_norms = (2 + 3) * blocks * width, 2 * width
    biases = 2 * blocks * (bottleneck + width)
    factors = 2 * blocks * 2 * (bottleneck + width) + n**3
    trained = norms + final_norms + biases + factors
    assert trained == 104_704
    shares = results.published("compacter").query("table == 'appendix B'").set_index("metric")["value"]
    expected = {"layer_norm_pct_of_trained": 100 * norms / trained, "bias_pct_of_trained": 100 * biases / trained}
    assert shares.to_dict() == pytest.approx(expected, abs=0.005)


def test_compacters_configs_have_the_rates_of_our_study_at_the_papers_scale(monkeypatch) -> None:
    ours = {
        "Fine-tuning": "full",
        "Adapter": "houlsby",
        "Pfeiffer-Adapter": "pfeiffer",
        "AdapterDrop": "adapterdrop",
        "Adapter-LowRank": "lowrank-adapter",
        "Prompt tuning-R": "prompt",
        "Prompt tuning-T": "prompt",
        "Intrinsic-SAID": "said",
        "BitFit": "bitfit",
        "PHM-Adapter (n=12)": "phm",
        "Compacter": "compacter",
        "Compacter++": "compacter++",
    }
    monkeypatch.setattr("peftlab.studies.job.load_task", lambda name: None)
    jobs = grid("compacter", "paper", tasks=["mrpc"])
    lr = {(job.method, job.settings.get("init") == "random"): job.settings["lr"] for job in jobs}
    rates = {name: lr[method, name.endswith("-R")] for name, method in ours.items()}
    configs = published_settings("compacter").query("name == 'learning_rate'")
    assert configs.set_index("method")["value"].to_dict() == pytest.approx(rates)


@pytest.mark.parametrize(("backbone", "ours"), [("bert-base", adamix.ON_BERT), ("roberta-large", adamix.ON_ROBERTA)])
def test_adamixs_mnli_runs_match_the_official_scripts(backbone: str, ours) -> None:
    script = ours.by_method["adamix"]
    run = adamix_runs().rename(columns={"learning_rate": "lr"}).loc[backbone, "MNLI"]
    for name in ("lr", "epochs", "batch_size", "bottleneck"):
        assert run[name] == pytest.approx(script[name]), name


@pytest.mark.parametrize(("backbone", "layers", "width"), [("bert-base", 12, 768), ("roberta-large", 24, 1024)])
def test_adamixs_bottlenecks_give_the_printed_parameter_counts(backbone: str, layers: int, width: int) -> None:
    counts = results.published("adamix").query("method == 'AdaMix Adapter' and metric == 'params_millions'")
    printed = counts.loc[counts["backbone"] == backbone, "value"].item()
    (bottleneck,) = set(adamix_runs().loc[backbone, "bottleneck"])
    assert layers * (2 * width * bottleneck + bottleneck + width) / 1e6 == pytest.approx(printed, abs=0.05)


def test_adamixs_runs_have_only_the_documented_exceptions() -> None:
    runs = adamix_runs()
    assert set(runs.index) == {(backbone, task) for backbone in ("bert-base", "roberta-large") for task in GLUE}
    assert runs.isna().sum().sum() == 1 and pd.isna(runs["learning_rate"]["roberta-large", "QQP"])
    assert runs.query("seed != 0")["seed"].to_dict() == {("roberta-large", "CoLA"): 2}
    assert runs.query("consistency_loss != 1")["consistency_loss"].to_dict() == {("roberta-large", "STS-B"): 0}
    assert (runs["batch_size"] % 16 == 0).all()  # they were spread over 16 GPUs


@pytest.mark.parametrize("paper", [*(paper.name for paper in all_papers()), *REPLICATIONS])
def test_a_papers_table_holds_neither_settings_nor_another_papers_rows(paper: str) -> None:
    cells = results.published(paper)
    assert list(cells.columns) == ["table", "backbone", "setting", "method", "task", "metric", "value", "std"]
    assert cells["table"].str.fullmatch("ATTEMPT 1" if paper == "attempt" else r"\d+|appendix [A-Z]").all()
    assert not cells["metric"].isin(published_settings("adamix")["name"]).any()
    assert not cells.duplicated(["table", "backbone", "setting", "method", "task", "metric"]).any()


def test_a_paper_that_lacks_what_is_asked_for_is_refused() -> None:
    with pytest.raises(PeftlabError, match="Did you mean 'attempt'"):
        results.published("ATTEMPT")
    with pytest.raises(PeftlabError, match="Unknown paper 'settings'"):
        results.published("settings")
    with pytest.raises(PeftlabError, match="Choose from: compacter, adamix"):
        published_settings("unipelt")
    run = pd.DataFrame([{"label": "BitFit", "task": "sst2", "metric": "accuracy", "train_size": 2000}])
    with pytest.raises(PeftlabError, match="Choose from: adapterfusion, compacter, unipelt, adamix"):
        with_published(run, "attempt")
