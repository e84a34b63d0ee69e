"""The choices that come before a study's main runs, what a claim says beyond its verdict, and joining stores."""

import numpy as np
import pytest
from scipy import stats
from tiny import QUICK

from peftlab import PeftlabError, plots, results
from peftlab.results import Results, Store, tuning
from peftlab.results.record import Record
from peftlab.results.statistics import over_seeds
from peftlab.studies import Job, run_study


def pilot(validation, lr=1e-3, seed=0, task="t", curve=(None, 1.0)):
    settings = {"method": "lora", "backbone": "b", "task": task, "seed": seed, "recipe": {"lr": lr}}
    curves = {"loss": [1.0] * len(curve), "validation_score": list(curve)}
    scores = {"validation_score": validation, "validation_constant_score": 50}
    return Record(id="", settings=settings, rows={"train": 9}, curve=curves, **scores)


def test_a_task_has_room_if_full_fine_tuning_leads_every_baseline_by_five_points():
    scores = {"wide": (70, 64), "narrow": (70, 67), "constant": (53, 40)}
    full, head = ([pilot(pair[n], task=task) for task, pair in scores.items()] for n in (0, 1))
    table = tuning.room_to_learn(Results({"Full fine-tuning": full, "Head only": head})).set_index("task")
    assert table.room.to_dict() == {"wide": 6, "narrow": 3, "constant": 3}
    assert table.has_room.to_dict() == {"wide": True, "narrow": False, "constant": False}


def test_a_rate_at_which_a_pilot_failed_or_diverged_is_not_chosen():
    scores = {1e-4: [60, 62], 1e-3: [66, 68], 1e-2: [95, 49], 1e-1: [99]}
    runs = Results([pilot(score, lr, seed) for lr, own in scores.items() for seed, score in enumerate(own)])
    table = tuning.rate_search(runs).set_index("lr")
    assert table.failed.tolist() == [0, 0, 1, 1] and table.index[table.chosen].tolist() == [1e-3]


def test_the_late_gain_is_that_of_the_last_quarter():
    runs = Results([pilot(0, curve=[50, 60, 70, end]) for end in (71, 73)])
    assert tuning.late_gain(runs).to_dict() == {("LoRA", 4): 2}


def test_an_interval_is_held_against_the_published_effect():
    found = over_seeds([0.9, 1.0, 1.1])
    assert [found.against(effect) for effect in (2, 1.2, 0.5, None)] == ["smaller", "consistent", "larger", None]


def test_the_seeds_that_would_settle_a_claim_are_the_fewest_whose_interval_clears_zero():
    values = [-1.0, 0.5, 2.0]
    seeds = over_seeds(values).seeds_to_settle()
    half = [stats.t.ppf(0.975, n - 1) * np.std(values, ddof=1) / np.sqrt(n) for n in (seeds - 1, seeds)]
    assert half[0] >= 0.5 > half[1]
    assert over_seeds([-1.0, 1.0]).seeds_to_settle() is None


def test_the_two_parts_of_a_stored_claims_interval_add_up_to_it():
    claims = results.claims("adapterfusion").dropna(subset="from_rows")
    assert len(claims) >= 4 and set(claims.scale) == {"reference"}
    assert np.allclose(np.hypot(claims.from_seeds, claims.from_rows), claims.high - claims.effect)


def test_merged_stores_give_a_claim_all_their_seeds_and_keep_other_settings_out(backbones, tmp_path):
    for store, seeds, lr in [("ours", (0, 1), 0.01), ("theirs", (1, 2), 0.01), ("odd", (3,), 0.02)]:
        settings = {"backbone": backbones["bert"], "lr": lr, **QUICK}
        jobs = [Job(method, "toy-sentiment", seed=s, **settings) for method in ("compacter", "full") for s in seeds]
        run_study("compacter-smoke", jobs, store=tmp_path / store)
    sources = [tmp_path / store for store in ("ours", "theirs", "odd")]
    merged = results.merge_stores(sources, tmp_path / "all")
    assert (merged.copied, merged.already_there, merged.left_out) == (8, 2, {"compacter-smoke": 2})
    assert results.claims("compacter", store=tmp_path / "all").seeds[0] == 3
    assert results.merge_stores(sources, tmp_path / "all").copied == 0
    with pytest.raises(PeftlabError, match="holds no studies"):
        results.merge_stores([sources[0], tmp_path / "absent"], tmp_path / "untouched")
    assert not (tmp_path / "untouched").exists()


def test_a_study_whose_time_is_up_stops_cleanly_and_resumes(backbones, tmp_path):
    jobs = [Job("lora", "toy-sentiment", seed=seed, backbone=backbones["bert"], **QUICK) for seed in range(2)]
    first = run_study("mine", jobs, store=tmp_path, minutes=1e-9)
    assert (first.ran, first.left) == (0, 2)
    assert run_study("mine", jobs, store=tmp_path).ran == len(Store(tmp_path).results("mine")) == 2


def test_a_claim_of_parity_is_drawn_with_the_loss_that_it_allows():
    claims = results.claims("unipelt", scale="thorough")[3:6]
    assert claims.threshold.tolist() == [0, 0, -1]
    (allowed,) = (x for x in plots.verdicts(claims).axes[0].collections if x.get_label() == "the loss allowed")
    (line,) = (segment for segment in allowed.get_segments() if len(segment))
    assert line.mean(axis=0) == pytest.approx([-1, 2])
