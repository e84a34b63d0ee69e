"""What the notebooks' prose says of the stored runs. If one of these fails, the runs changed and the prose must too."""

from collections import Counter

import pandas as pd
import pytest

from peftlab import results
from peftlab.results.tuning import late_gain
from peftlab.studies import grid


@pytest.fixture(scope="module")
def gated():
    return results.stored("unipelt")


@pytest.fixture(scope="module")
def fused():
    return results.stored("adapterfusion")


@pytest.mark.parametrize("paper", ["unipelt", "adapterfusion", "compacter"])
def test_the_rates_are_those_that_validated_best(paper):
    rates = {job.method: job.settings["lr"] for job in reversed(grid(paper, "reference")) if job.settings["lr"]}
    means = results.stored(f"{paper}-trials").table().pivot_table("validation_score", "lr", "method")
    assert means.idxmax().to_dict().items() <= rates.items()


@pytest.mark.parametrize(
    "paper, not_searched",
    [
        ("adapterfusion", set()),
        ("unipelt", {f"LoRA ×{multiplier}" for multiplier in (0.5, 1, 2, 3, 4)}),
        ("adamix", set()),
        ("compacter", {"Untuned"}),
    ],
)
def test_thorough_rates_validated_best_and_lie_inside_their_searches(paper, not_searched):
    pilots = results.stored(f"{paper}-trials", scale="thorough").table()
    jobs = grid(paper, "thorough")
    assert {job.label for job in jobs} ^ set(pilots.label) == not_searched
    chosen = {(job.label, job.settings["train_limit"], job.settings["lr"]) for job in jobs}
    for label, rows, lr in (arm for arm in chosen if arm[0] not in not_searched):
        # Two tasks had fewer rows to train on than their limit.
        size = pilots.task.map({"mnli": 8999, "scitail": 439}).fillna(rows)
        tried = pilots[(pilots.label == label) & (pilots.train_size == size)]
        means = tried.groupby("lr").validation_score.mean()
        assert means.index.min() < means.idxmax() == lr < means.index.max()


def test_unipelts_thorough_study_follows_the_rules_and_its_gates_stay_open():
    runs = results.stored("unipelt", scale="thorough").only(train_size=100)
    table = runs.table()
    means = table.pivot_table("score", "label", "task")
    assert (means.loc["UniPELT"] > means.loc["Head only"] + 3).all() and table.beats_constant.mean() >= 0.95
    assert means["sst2"][["Adapter", "Prefix", "LoRA", "UniPELT"]].idxmin() == "UniPELT"
    assert late_gain(runs).max() < 1.5
    gates = runs.probe("gates").groupby(["part", "layer"]).value.mean()
    assert gates.min() > 0.25 and gates.groupby("part").mean().idxmax() == "lora-query"
    assert abs(gates["prefix"].mean() - 0.5) < 0.05


def test_with_500_rows_unipelt_is_level_with_its_rivals():
    runs = results.stored("unipelt", scale="thorough").only(train_size=500)
    assert runs.table().beats_constant.all() and runs.compare("UniPELT", "Head only").low > 3
    leads = [runs.compare("UniPELT", part) for part in ("Prefix", "Adapter", "LoRA")]
    assert all(lead.low < 0 < lead.effect for lead in leads)
    means = runs.only("Full fine-tuning", "Adapter", "Prefix", "LoRA", "UniPELT").table()
    means = means.pivot_table("score", "label", "task")
    assert (means.max() - means.min() < 2).all()
    part, full, each_task = results.claims("unipelt", scale="thorough")[3:6].itertuples()
    assert part.low < 0 < part.high < part.published and each_task.verdict == "supported"
    assert round(full.low) == -1 and 0 < full.high < full.published

    gain = late_gain(runs).droplevel(1).round(1)
    assert gain[gain > 0.25].to_dict() == {"Head only": 1.4, "Prefix": 0.7}
    gates = runs.probe("gates").groupby("part").value.mean()
    assert abs(gates["prefix"] - 0.5) < 0.05 and gates.drop("prefix").between(0.6, 0.75).all()


def test_with_100_rows_lora_is_as_good_as_any_method_and_unipelt_lacks_its_published_lead():
    on_sst2 = results.stored("unipelt", scale="thorough").only(task="sst2", train_size=100)
    assert all(on_sst2.compare("LoRA", rival).low > 0 for rival in ("Head only", "Prefix", "Adapter"))
    assert -1 < on_sst2.compare("LoRA", "Full fine-tuning").low < 0
    by_seed = on_sst2.table().pivot_table("score", "seed", "label")
    assert (by_seed["LoRA"] > by_seed["Prefix"]).all() and by_seed["LoRA"].min() < by_seed["Prefix"].max()
    part, full, each_task = results.claims("unipelt", scale="thorough")[:3].itertuples()
    assert part.high < 0 and round(part.effect) == -3 and each_task.effect == part.effect
    assert round(full.low) == -2 and 0 < full.high < full.published


@pytest.mark.parametrize(
    "task, published, ours",
    [
        ("stsb", [77.3, 57.7, 49.4, 79.4], [79.2, 81.4, 79.5, 79.4]),
        ("sst2", [80.5, 60.9, 81.6, 82.4], [80.2, 77.9, 77.6, 78.4]),
    ],
)
def test_unipelt_and_its_parts_on_bert_beside_the_paper(gated, task, published, ours):
    on_bert = gated.only("Adapter", "Prefix", "LoRA", "UniPELT", task=task, train_size=100)
    means = on_bert.table(beside="unipelt").groupby("label", sort=False)[["published", "score"]].mean().round(1)
    assert means.to_numpy().T.tolist() == [published, ours]


def test_at_a_tuned_rate_a_larger_multiplier_converges_sooner_to_the_same_score():
    labels = [f"LoRA ×{multiplier}" for multiplier in (0.5, 1, 2, 3, 4)]
    runs = results.stored("unipelt", scale="thorough").only(*labels)
    scores = runs.table().groupby("label").score.mean()
    assert runs.curves().groupby("label").loss.mean()[labels].is_monotonic_decreasing
    assert scores.max() - scores.min() < 2


def test_loras_multiplier(gated):
    means = gated.table().pivot_table("score", "label", ["task", "train_size"])
    alpha = means[means.index.str.startswith("LoRA ×")]
    spans = alpha.max() - alpha.min()
    assert spans["sst2", 100] < 3 and spans["sst2", 500] > 20 and spans["cola", 500] > 20
    rate = means.loc[[f"LoRA, rate for {label[5:]}" for label in alpha.index], ("cola", 500)]
    assert alpha["cola", 500].is_monotonic_decreasing and rate.is_monotonic_decreasing


def test_a_lower_rate_rescues_a_large_multiplier():
    scores = results.stored("unipelt-alpha").table().pivot_table("validation_score", "alpha", "lr")
    best = scores.max(axis=1)
    assert best.max() - best.min() < 2.5 and scores.iloc[-1, -1] == scores.min().min() < best.min() - 15
    assert scores.idxmax(axis=1).is_monotonic_decreasing and scores.idxmax(axis=1).nunique() > 1


def test_unipelts_table(gated):
    table = gated.only("Head only", "BitFit", "Adapter", "Prefix", "LoRA", "UniPELT").table(beside="unipelt")
    ours, theirs = (table.pivot_table(x, "label", ["task", "train_size"]) for x in ("score", "published"))
    assert "UniPELT" not in set(ours.idxmax()) and ours["cola", 100]["Head only"] > ours["cola", 100]["UniPELT"]
    assert (ours - theirs).loc["UniPELT"].between(-7, 2).all()
    assert ((ours - theirs).loc[["BitFit", "Adapter", "Prefix", "LoRA"]].max(axis=1) > 20).all()
    assert (theirs["mrpc", 100] - 81.22).abs().max() < 1 and (ours["mrpc", 100] - 81.22).abs().max() < 1
    first = results.claims("unipelt").iloc[0]
    assert first.low < 0 < first.high < min(first.published, first.published_here)


def test_unipelts_gates(gated):
    spread, removal = gated.probe("gate-spread"), gated.probe("removal").query("layer == 0")
    assert spread.value.min() > 0.25 and spread["std"].mean() < spread.value.std() / 2
    weight, lost = (removal.groupby("part")[column].mean() for column in ("weight", "lost"))
    assert abs(weight["adapter"] - weight["lora"]) < 0.03 and lost["adapter"] > 20 and lost["lora"] < 2
    shifts = gated.probe("clamping").groupby("change")["shift"].mean()
    assert shifts.idxmin() == "each gate at its own mean" and shifts.min() < 0.01


def test_fusions_table(fused):
    table = fused.table(beside="adapterfusion")
    ours, theirs = (table.pivot_table(x, "label", "task") for x in ("score", "published"))
    assert (ours - theirs).loc["Adapter", ["sick", "mrpc", "rte", "csqa"]].abs().max() < 3
    assert ours["boolq"]["Adapter"] - 62.8 < 0.5
    assert table.query("task == 'boolq'").constant_score.iloc[0] == pytest.approx(62.8, abs=0.05)
    assert table.query("method == 'head'").beats_constant.mean() == 0.5
    lead = ours["cb"] - ours["cb"]["Adapter"]
    assert lead["Adapter, trained longer"] > lead["Fusion"] / 2 and lead.idxmax() == "Adapter, multi-task"
    fusions_lead = (ours.loc["Fusion"] - ours.loc["Adapter"]).round()
    assert fusions_lead[["cb", "rte", "sick", "mrpc"]].tolist() == [6, 2, 0, 0]
    small = fused.only(task=["mrpc", "rte", "cb"])
    assert small.compare("Fusion", "Adapter").low > 0 > small.compare("Fusion", "Adapter, trained longer").low


def test_fusions_attention(fused):
    attention = fused.only("Fusion").probe("attention").pivot_table("value", "task", "part")
    assert [task for task, favourite in attention.idxmax(axis=1).items() if task != favourite] == ["boolq"]
    assert attention.loc[["sick", "mrpc", "rte", "cb"], ["mnli", "qqp"]].max().max() < 0.1
    pruning = fused.probe("pruning")
    assert pruning.query("k == 3").groupby("task").lost.mean().max() < 1.5
    assert pruning.query("k == 1 and task != 'cb'").groupby("task").lost.mean().max() < 3.05
    assert pruning.query("k == 1 and lost > 30")[["task", "added"]].to_numpy().tolist() == [["cb", "cb"]]
    dropping = fused.probe("dropping").groupby("layer").lost.mean()
    assert set(dropping.nlargest(2).index) == {10, 11} and dropping[12] < 1


def test_with_many_seeds_fusion_is_about_a_point_ahead_of_every_rival():
    runs = results.stored("adapterfusion", scale="thorough").only(task=["sick", "stsb"])
    leads = [runs.compare("Fusion", rival) for rival in ("Adapter", "Adapter, trained longer", "Full fine-tuning")]
    assert [round(lead.effect, 1) for lead in leads] == [1.4, 1.2, 1.0] and all(lead.low > 0 for lead in leads)
    assert runs.compare("Adapter, trained longer", "Adapter").high < 1
    table = runs.table()
    means = table.pivot_table("score", "label", "task")
    over_full = means.loc["Fusion"] - means.loc["Full fine-tuning"]
    assert over_full["sick"] > 3 * over_full["stsb"] > 0 and runs.only(task="stsb").compare("Fusion", "Adapter").low > 0
    assert (means.loc["Fusion"] - means.loc["Adapter"]).round(1).tolist() == [1.6, 1.1]
    assert table[~table.beats_constant].label.tolist() == ["Head only"]

    gain = late_gain(runs).droplevel(1).round(1)
    assert gain[gain > 0.3].to_dict() == {"Head only": 1.6}
    assert runs.only("Fusion").curves().groupby("step").validation_score.mean().idxmax() <= 100
    in_fp32 = Counter(label for label, record in runs.records if record.environment["precision"] == "fp32")
    assert in_fp32 == {"Fusion": 18, "Adapter": 18, "Head only": 8, "Adapter, trained longer": 4}


def test_with_many_seeds_fusion_relies_on_the_targets_own_adapter():
    muting = results.stored("adapterfusion", scale="thorough").probe("muting")
    lost, weight = (muting.pivot_table(column, "part", "task") for column in ("lost", "weight"))
    assert muting.seed.nunique() == 8 and weight.max().between(0.3, 0.55).all()
    assert lost["sick"].dropna().round().to_dict() == {"sick": 10, "mnli": 1, "qqp": 1, "sst2": 0}
    assert lost["stsb"].dropna().round().to_dict() == {"stsb": 10, "mnli": 0, "qqp": 0, "sst2": -1}


def test_fusion_finds_the_planted_skill():
    muting = results.stored("adapterfusion-planted").probe("muting").set_index("part").groupby("seed")
    assert set(muting.weight.idxmax()) == set(muting.lost.idxmax()) == {"paraphrase"}


def test_compacter_on_t5():
    scores = results.stored("compacter").only(task="sst2").table().groupby("label").score
    means, worst, best = scores.mean(), scores.min(), scores.max()
    assert list(means.nlargest(2).index) == ["Untuned", "Head only"] and best.drop("Untuned").max() < means["Untuned"]
    assert 0 < means["Full fine-tuning"] - means["Compacter++"] < 4
    assert (best - worst)[["PHM adapter", "Compacter", "Compacter++"]].max() < 3 and worst["Low-rank adapter"] < 52
    assert (scores.median() - worst)[["AdapterDrop", "Low-rank adapter"]].min() > 15
    assert means[["Prompt tuning", "Prompt tuning, random", "Intrinsic-SAID"]].max() < 60
    lost = means["Compacter++"] - means
    assert lost["Norms only"] < 4 and lost["Compacter++, frozen norms"] > 10
    assert lost[["Compacter++, own A", "Compacter++, dense B"]].abs().max() < 1


def test_compacter_on_a_new_task():
    runs, full = results.stored("compacter", scale="thorough"), "Full fine-tuning"
    table = runs.table()
    means = table.groupby("label").score.mean()
    six = means.drop(["Untuned", "Head only"])
    assert table.beats_constant.all() and late_gain(runs).max() < 1.05 and 1.2 < six.max() - six.min() < 1.3
    assert (means["Compacter"] - means[["Head only", "Untuned"]]).round(1).tolist() == [8.2, 7.2]

    leads = {rival: runs.compare("Compacter", rival) for rival in six.index.drop(["Compacter", "Compacter++"])}
    assert all(lead.low < 0 < lead.high for lead in leads.values())
    assert (round(leads[full].effect, 1), round(leads[full].low, 1)) == (-0.1, -3.5)
    assert round(leads["Houlsby adapter"].effect, 1) == -0.9 and 0.5 < leads["Houlsby adapter"].high < 0.84
    assert abs(leads["Low-rank adapter"].effect) < 0.5 and abs(leads["Norms only"].effect) < 0.05

    by_seed = table.pivot_table("score", "seed", "label")[six.index]
    assert by_seed.stack().idxmin() == (0, full) and round(by_seed[full][0], 1) == 72.1
    assert round((by_seed[full] - by_seed["Compacter"]).drop(0).mean(), 1) == 1.4
    assert runs.only(full).curves().query("seed == 0").set_index("step").validation_score.idxmax() == 75
    curves = runs.curves().pivot_table("validation_score", "step", "label")[six.index]
    assert set(curves.loc[75].nlargest(2).index) == {full, "Houlsby adapter"}
    assert curves.loc[188].min() == curves.loc[188, full] and (curves.loc[300] - six).between(8, 11).all()


def test_compacters_costs():
    cost = results.stored("compacter-costs").probe("cost").groupby("label")[["memory_mb", "step_seconds"]].mean()
    small = cost[cost.index.str.contains("dapter|Compacter|BitFit")]
    assert (small.max() / small.min() < 1.25).all()
    assert (cost.loc[["Prompt tuning", "Intrinsic-SAID"]] > cost.loc["Full fine-tuning"]).all(axis=None)
    verdicts = results.claims("compacter").groupby("unit").verdict
    assert set(verdicts.get_group("percent of full fine-tuning's cost")) == {"supported"}


@pytest.fixture(scope="module")
def mixed():
    return results.stored("adamix-ablations")


def seeds_where_merging_beats_routes(routes):
    """The typical random route, and all of them."""
    random = routes.query("mode == 'ensemble' and passes == 1 and repeat < 8").groupby("seed").score
    merged = routes.query("mode == 'merged'").set_index("seed").score
    return (merged > random.median()).sum(), (merged > random.max()).sum()


def test_in_long_runs_adamix_starts_slowly_and_ends_level_with_one_adapter():
    runs = results.stored("adamix", scale="thorough")
    means = runs.table().groupby("label").score.mean().round(1)
    assert runs.table().beats_constant.all() and round(runs.compare("AdaMix", "Head only").effect, 1) == 20.7
    assert means.pop("Head only") == 64.5 and (means.min(), means.max()) == (85.0, 85.6)
    assert means.idxmax() == "AdaMix, one expert"

    curves = runs.curves()
    validation = curves.pivot_table("validation_score", "step", "label").drop(columns="Head only")
    behind = validation["AdaMix, one expert"] - validation["AdaMix"]
    assert round(behind.iloc[0]) == 9 and behind.iloc[1:].between(0, 1).all()
    assert (validation.max() - validation.loc[750] < 1).all()
    loss = curves[curves.label == "AdaMix"].groupby(curves.step // 150).loss.mean()
    assert loss[:10].is_monotonic_decreasing

    adapter, full, one_expert = results.claims("adamix", scale="thorough")[:3].itertuples()
    assert all(claim.low < 0 < claim.high for claim in (adapter, full, one_expert))
    assert adapter.high < 0.5 and adapter.against_published == full.against_published == "smaller"


def test_in_long_runs_the_consistency_loss_alone_brings_no_clear_gain():
    lead = results.stored("adamix", scale="thorough").compare("AdaMix, one expert", "Adapter")
    assert [round(points, 1) for points in (lead.low, lead.effect, lead.high)] == [-0.2, 0.3, 0.7]


def test_in_long_runs_merging_gives_nearly_all_of_an_ensembles_accuracy():
    routes = results.stored("adamix", scale="thorough").probe("routes")
    means = routes.groupby(["mode", "passes"]).score.mean()
    lead = means["ensemble"] - means["merged", 1]
    assert lead[1] < 0 < lead[2] < 0.05 and lead.loc[3:].between(0.05, 0.15).all()
    assert seeds_where_merging_beats_routes(routes)[0] == 6
    claims = results.claims("adamix", scale="thorough")
    assert claims[claims.claim.str.match("Merging")][["low", "high"]].abs().max(axis=None) < 0.4


def test_adamix_on_bert():
    means = results.stored("adamix").table().pivot_table("score", "task", "label")
    assert (means["Adapter"] - means["AdaMix"]).round().to_dict() == {"sst2": 1, "cola": 2, "stsb": 2}
    assert (means["AdaMix"] - means["Head only"] > 10).all()
    assert (means["AdaMix, one expert"] > means["AdaMix"]).sum() == 2
    assert means["Full fine-tuning"]["stsb"] < means["AdaMix"]["stsb"]
    claims = results.claims("adamix")
    settled = claims[~claims.verdict.str.match("not")].set_index("claim").verdict.to_dict()
    assert settled == {"Few-shot: AdaMix beats full fine-tuning": "contradicted"} and (claims.effect[:3] < 0).all()
    assert claims[claims.claim.str.match("Merging")].effect.abs().max() < 0.2


@pytest.mark.parametrize(("task", "wins", "beats_typical", "beats_all"), [("sst2", True, 3, 1), ("cola", False, 1, 0)])
def test_merging_wins_on_one_task_and_loses_on_the_other(task, wins, beats_typical, beats_all):
    routes = results.stored("adamix").only("AdaMix", task=task).probe("routes")
    assert seeds_where_merging_beats_routes(routes) == (beats_typical, beats_all)
    means = routes.groupby(["mode", "passes"])[["score", "log_loss"]].mean()
    lead = means.loc["merged", 1] - means.drop("merged")
    assert set(lead.score > 0) == set(lead.log_loss < 0) == {wins}


def test_adamix_taken_apart(mixed):
    means = mixed.table().groupby("label").score.mean()
    assert means.idxmax() == "AdaMix, one expert" and round(means["AdaMix"] - means["AdaMix, no sharing"]) == 1
    assert means[["AdaMix, one expert", "AdaMix, experts=2", "AdaMix", "AdaMix, experts=8"]].is_monotonic_decreasing
    assert (means[means.index.str.contains("bottleneck|sharing down")] - means["AdaMix"]).abs().max() < 1
    loss = mixed.curves().groupby("label").loss.mean()
    assert loss["Adapter"] < loss["AdaMix"] < loss["AdaMix, no sharing"]


def test_merging_against_ensembles(mixed):
    routes = mixed.only("AdaMix").probe("routes")
    assert seeds_where_merging_beats_routes(routes) == (2, 1)
    means = routes.groupby(["mode", "passes"])[["score", "log_loss", "calibration_error"]].mean()
    lead = means.loc["ensemble"] - means.loc["merged", 1]
    assert (lead.score < 0).all() and (lead.log_loss[:7] > 0).all() and abs(lead.log_loss[8]) < 0.001
    assert lead.calibration_error[8] < 0


def test_experts_stand_around_a_valley_and_separate_adapters_around_a_hill(mixed):
    table = pd.concat([mixed.probe("landscape"), mixed.probe("landscape-apart")])
    largest = table[["first", "second", "third"]].max(axis=1)
    corners, middle = (table[at].groupby("label")[["score", "log_loss"]].mean() for at in (largest == 1, largest < 0.4))
    rise = middle - corners
    assert rise.log_loss["AdaMix, no consistency"] < rise.log_loss["AdaMix"] < 0 < rise.log_loss["Adapter"]
    assert abs(middle.log_loss["AdaMix"] - middle.log_loss["AdaMix, no consistency"]) < 0.01
    assert round(rise.score["Adapter"]) == -6 and rise.score[["AdaMix", "AdaMix, no consistency"]].min() > 0


def test_one_lora_writes_best_and_bleu_swings_between_seeds():
    table = pd.DataFrame({"label": label, **r.metrics} for label, r in results.stored("adamix-generation").records)
    means, runs = table.groupby("label").mean(), table[table.label == "AdaMix (LoRA)"].drop(columns="label")
    assert means.bleu.idxmax() == means.rouge_l.idxmax() == means.ter.idxmin() == "LoRA"
    spread = runs.max() - runs.min()
    assert runs.bleu.max() == table.bleu.max() and round(spread.bleu) == 14 and spread.drop("bleu").max() < 3.5


def test_adamix_is_last_with_thirty_examples():
    runs = results.stored("adamix-few-shot")
    means = runs.table().pivot_table("score", "label", "task")
    assert set(means.idxmin()) == {"Untuned"} and set(means.drop("Untuned").idxmin()) == {"AdaMix"}
    adapter = runs.only("Adapter", task="sst2").table().score
    assert round(adapter.max() - adapter.min()) == 7
    loss = runs.only(task="sst2").curves().query("step > 144").groupby("label").loss.mean()
    assert loss["Full fine-tuning"] < loss["Adapter"] < 0.02 and 0.1 < loss["AdaMix"] < 0.2


def test_few_shot_claims_borrow_no_published_scores_from_glue():
    claims = results.claims("adamix").set_index("claim").published_here
    assert claims.filter(like="Few-shot").isna().tolist() == [True, True]
    assert claims["AdaMix beats full fine-tuning"] == pytest.approx((92.4 - 91.6 + 62.9 - 62.1) / 2)


def test_compacter_on_the_other_tasks():
    table = results.stored("compacter").table()
    means = table.pivot_table("score", "label", "task")
    main = means[~means.index.str.contains(r"\+\+,|Norms|SAID")]
    assert (main.stsb - main.stsb["Untuned"]).abs().max() < 2.1 and main.qqp["Prompt tuning"] == 0
    assert (main.qqp["Untuned"] - main.qqp[["Compacter", "Full fine-tuning"]]).between(8, 11).all()
    average, small = main[["sst2", "stsb", "qqp"]].mean(axis=1), ["Compacter", "Compacter++"]
    assert average.idxmax() == "Head only" and (average["Full fine-tuning"] - average[small]).between(0, 2).all()
    assert round(average[["PHM adapter", "Houlsby adapter"]].mean() - average[small].mean()) == 3
    assert average.index[average > average["Untuned"]].tolist() == ["Head only"]
    assert (means.cb["Full fine-tuning"] - means.cb[small]).between(100 * 2.5 / 56, 100 * 4.5 / 56).all()
    assert means.copa.drop("Untuned").max() < table.query("task == 'copa'").constant_score.iloc[0] == pytest.approx(55)
    lost = means.stsb["Compacter++"] - means.stsb
    assert lost[lost.index.str.contains("=")].between(0, 2).all() and lost["Compacter++, output layer"] > 0


def test_compacter_as_the_data_shrinks():
    means = results.stored("compacter-shrinking").table().pivot_table("score", "train_size", "label")
    lead = means["Compacter++"] - means["Full fine-tuning"]
    assert 0 < lead[100] < 0.5 and (lead[[500, 2000]] < 0).all() and (means.loc[2000] - means.loc[100]).max() < 4


def test_loras_gain_with_three_seeds():
    runs = results.stored("defaults")
    by_seed = runs.table().pivot_table("score", "seed", "label")
    assert (by_seed["LoRA"] > by_seed["Head only"]).all() and runs.compare("LoRA", "Head only").low < 0
    assert (by_seed[["Adapter", "LoRA"]].mean() - [80.48, 81.56]).abs().max() < 4


def test_fusions_diagonal_and_its_claims(fused):
    attention = fused.only("Fusion").probe("attention").query("task == part")
    own = attention.query("layer < 12").groupby("task").value.mean()
    assert round(own["cb"], 2) == 0.4 and own.drop("boolq").idxmin() == "cb"
    assert attention.groupby("layer").value.mean().idxmin() == 12
    sizes = {"mnli": 8999, "sick": 3552, "rte": 1992, "cb": 200, "qqp": 8999, "mrpc": 2935, "sst2": 9000, "imdb": 5000}
    sizes |= {"csqa": 8741, "boolq": 1600}
    assert fused.only("Fusion").table().groupby("task").train_size.max().to_dict() == sizes
    claims = results.claims("adapterfusion").set_index("claim").effect.round()
    assert claims["Fusion beats the task's own adapter"] == 2
    assert claims["Control: Fusion beats an adapter trained as long"] == 1


def test_unipelts_parts_score_far_higher_than_published_and_no_gate_closes(gated):
    table = gated.only("Adapter", "Prefix", "LoRA", "UniPELT").table(beside="unipelt").query("train_size == 100")
    means = table.groupby("label")[["score", "published"]].mean().round()
    assert means.loc["UniPELT"].tolist() == [64, 67]
    assert means.drop("UniPELT").agg(["min", "max"]).T.to_numpy().tolist() == [[65, 67], [50, 60]]
    gates = gated.only("UniPELT").probe("gates").pivot_table("value", ["task", "train_size"], "part")
    assert set(gates.idxmin(axis=1)) == {"prefix"} and gates.min(axis=None) > 0.4


def test_on_the_tickets_the_small_methods_start_slower_and_then_catch_up():
    runs, full = results.stored("catching-up"), "Full fine-tuning"
    curves = runs.curves().pivot_table("validation_score", "step", "label")
    assert curves.loc[50].idxmax() == full and curves["Head only"].max() < 70
    assert curves.drop(columns="Head only").loc[100:].stack().between(95, 98).all()
    gaps = {label: runs.compare(label, full) for label in ("BitFit", "Adapter", "LoRA")}
    assert all(gap.low < 0 < gap.high for gap in gaps.values())
    assert [round(gap.low, 1) for gap in gaps.values()] == [-5.4, -5.5, -4.9]
    assert (round(gaps["BitFit"].from_seeds, 1), round(gaps["BitFit"].from_rows, 1)) == (2.5, 1.5)
    assert runs.table().groupby("label").validation_score.mean().drop("Head only").round(1).nunique() == 1
