"""Runs that train together give what each gives alone."""

import functools
import math
import warnings

import pytest
import torch
from tiny import close, small_options
from torch.utils._python_dispatch import TorchDispatchMode

import peftlab
from peftlab import PeftlabError
from peftlab.methods.registry import METHODS
from peftlab.results import Store
from peftlab.speed.at_once import grouping
from peftlab.speed.at_once import train as at_once
from peftlab.speed.at_once.dropout import dropout as mapped_dropout
from peftlab.speed.at_once.stepper import StackedStepper
from peftlab.speed.at_once.train import train_at_once
from peftlab.studies import Job, cached, run_study, worker
from peftlab.training.device import Hardware
from peftlab.training.history import Diverged
from peftlab.training.plan import make_plan
from peftlab.training.train import train_plan

DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
SMALL = {"train_size": 12, "validation_size": 4, "test_size": 4, "batch_size": 5, "max_steps": 4, "evaluations": 2}
EXACT = SMALL | {"precision": "fp32", "backbone_dropout": False}


@pytest.fixture(autouse=True)
def larger_epsilon(monkeypatch):
    """The gradient of a key's bias is zero but for rounding, which Adam's own epsilon would scale up to a full step."""
    monkeypatch.setattr(torch.optim, "AdamW", functools.partial(torch.optim.AdamW, eps=1e-5))


def options_for(method, backbone, seed=0):
    options = small_options(method)
    if method == "fusion":
        settings = {"backbone": backbone, "seed": seed, "device": "cpu", "bottleneck": 4, **EXACT, "max_steps": 1}
        pool = {task: peftlab.train("pfeiffer", f"toy-{task}", **settings) for task in ("sentiment", "paraphrase")}
        options |= {"adapters": pool, "dropout": 0.0}
    return options


def trained(run):
    return {name: p.detach().cpu() for name, p in run.model.named_parameters() if p.requires_grad}


def assert_as_alone(plans, device="cpu"):
    """Returns the runs that trained together."""
    assert len({grouping.compatibility(plan) for plan in plans}) == 1
    together = train_at_once(plans, device)
    for plan, run in zip(plans, together, strict=True):
        if isinstance(run, Diverged):
            with pytest.raises(Diverged):
                train_plan(plan, device)
            continue
        (alone,) = train_plan(plan, device)
        assert run.record.curve["loss"] == pytest.approx(alone.record.curve["loss"], abs=2e-4)
        assert run.record.curve["validation_score"] == alone.record.curve["validation_score"]
        close(trained(run), trained(alone), 5e-5)
        assert (run.record.id, run.record.tokens) == (alone.record.id, alone.record.tokens)
        assert run.record.parameters == alone.record.parameters
        assert (run.record.at_once, alone.record.at_once) == (len(plans), 1)
    return together


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["bert", "roberta", "t5"])
@pytest.mark.parametrize("method", METHODS)
def test_each_run_gets_its_own_losses_and_weights(backbones, method, family, device):
    """The runs differ in seed, rates, clipping and rows, so their batches differ in length and in size."""
    backbone = backbones[family]
    own = [
        {"lr": 1e-3, "head_lr": 4e-3, "weight_decay": 0.5},
        {"lr": 3e-3, "clip": 0.05, "train_size": 9, "warmup": 0.5},
        {"lr": 1e30, "clip": None, "weight_decay": 1.0},  # its loss is no number within three steps
    ]
    plans = [
        make_plan(method, "toy-sentiment", backbone=backbone, seed=seed, **EXACT | options | settings)
        for seed, settings in enumerate(own)
        for options in [options_for(method, backbone, seed)]
    ]
    runs = assert_as_alone(plans, device)
    assert [isinstance(run, Diverged) for run in runs[:2]] == [False, False]


@pytest.mark.parametrize("method", ["lora", "adamix", "full"])
def test_one_run_stops_early_and_one_fails_while_the_others_go_on(backbones, method):
    settings = EXACT | {"backbone": backbones["bert"], "max_steps": 8, "evaluations": 8, "patience": None}
    own = [{"lr": 1e-7, "patience": 2}, {"lr": 1e30, "weight_decay": 1.0}, {"lr": 1e-3}, {"evaluations": 3, "lr": 2e-3}]
    plans = [make_plan(method, "toy-sentiment", seed=seed, **settings | one) for seed, one in enumerate(own)]
    stopped, failed, *whole = assert_as_alone(plans)
    assert len(stopped.record.curve["loss"]) == 3 and [len(run.record.curve["loss"]) for run in whole] == [8, 8]
    assert "Try a learning rate below 1e+30" in str(failed)


@pytest.mark.parametrize(
    ("method", "family", "tasks", "shared", "own"),
    [
        ("lora", "bert", "sentiment sentiment", {}, [{"alpha": 2}, {"alpha": 64}]),
        ("adamix-lora", "t5", "sentiment sentiment", {}, [{"alpha": 2}, {"alpha": 64}]),
        ("unipelt", "bert", "sentiment sentiment", {"gated": False}, [{"alpha": 2}, {"alpha": 64}]),
        ("unipelt", "bert", "sentiment sentiment", {"gate_padding": True, "fixed_length": True}, [{}, {}]),
        ("adamix", "bert", "sentiment sentiment", {"share": "none", "accumulate": 2}, [{}, {"train_size": 7}]),
        ("adamix", "bert", "similarity similarity", {}, [{}, {}]),
        ("adamix", "t5", "describe describe", {"label_smoothing": 0.1, "accumulate": 2}, [{}, {}]),
        ("pfeiffer", "bert", "sentiment paraphrase", {}, [{}, {}]),
        ("pfeiffer", "roberta", "choice choice", {}, [{}, {}]),
        ("pfeiffer", "bert", "sentiment sentiment", {"fast": False}, [{}, {}]),
        ("prefix", "gpt2", "sentiment sentiment", {}, [{}, {}]),
        ("dora", "llama", "describe describe", {"targets": "all-linear"}, [{}, {}]),
        ("unipelt", "llama", "sentiment sentiment", {}, [{}, {}]),
        ("adamix", "llama", "describe describe", {}, [{}, {}]),
    ],
)
def test_other_options_and_kinds_of_task(backbones, method, family, tasks, shared, own):
    settings = EXACT | small_options(method) | shared | {"backbone": backbones[family]}
    pairs = enumerate(zip(tasks.split(), own, strict=True))
    plans = [make_plan(method, f"toy-{task}", seed=seed, **settings | one) for seed, (task, one) in pairs]
    if "similarity" not in tasks:
        assert_as_alone(plans)
    else:  # a correlation is not rounded, so only the weights are compared
        for plan, run in zip(plans, train_at_once(plans, "cpu"), strict=True):
            close(trained(run), trained(train_plan(plan, "cpu")[0]), 2e-4)


def test_filling_a_gap(tmp_path):
    from tiny import TOKENIZERS, tiny_config
    from transformers import AutoModelForMaskedLM, AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(TOKENIZERS["roberta"])
    config = tiny_config("roberta", vocab_size=len(tokenizer), positions=130)
    AutoModelForMaskedLM.from_config(config).save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    settings = EXACT | {"backbone": tmp_path, "template": "sst2"}
    assert_as_alone([make_plan("adamix", "toy-sentiment", seed=seed, **settings) for seed in (0, 1)])


@pytest.mark.parametrize("device", DEVICES)
def test_with_dropout_the_runs_get_different_masks(backbones, device):
    """Both have one seed and a rate of zero, so only the masks can tell them apart."""
    for dropout in (False, True):
        settings = EXACT | {"backbone": backbones["bert"], "lr": 0, "backbone_dropout": dropout}
        plans = [make_plan("lora", "toy-sentiment", clip=clip, **settings) for clip in (1, 2)]
        first, second = (run.record.curve["loss"] for run in train_at_once(plans, device))
        assert (first != pytest.approx(second, abs=1e-4)) == dropout


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("precision", ["bf16", "fp16"])
@pytest.mark.parametrize("method", ["pfeiffer", "unipelt", "fusion", "adamix", "full"])
def test_in_16_bits_a_failing_run_leaves_its_neighbours_untouched(backbones, monkeypatch, method, precision, device):
    monkeypatch.setattr(at_once, "choose_hardware", lambda *_: Hardware(torch.device(device), precision))
    settings = EXACT | options_for(method, backbones["bert"]) | {"backbone": backbones["bert"], "max_steps": 8}

    def beside(lr):
        rates = [{"lr": 1e-3}, {"lr": lr, "weight_decay": 1.0}]
        plans = [make_plan(method, "toy-sentiment", seed=seed, **settings | rate) for seed, rate in enumerate(rates)]
        return plans[0], *train_at_once(plans, device)

    (plan, calm, neighbour), (_, troubled, failed) = beside(1e-3), beside(1e30)
    assert isinstance(failed, Diverged) and not isinstance(neighbour, Diverged)
    assert troubled.record.curve["loss"] == pytest.approx(calm.record.curve["loss"], abs=0.01)
    assert calm.record.curve["loss"][0] == pytest.approx(train_plan(plan, "cpu")[0].record.curve["loss"][0], abs=0.03)


def test_each_run_has_its_own_loss_scale(backbones, monkeypatch):
    """A run whose gradients overflow halves its scale and skips the step, and the other does neither."""
    monkeypatch.setattr(at_once, "choose_hardware", lambda *_: Hardware(torch.device("cpu"), "fp16"))
    seen, step = [], StackedStepper.step

    def first_step_overflows_in_one(stepper, passes):
        stepper.scales = torch.tensor([8.0, 2.0**60])
        before, losses = stepper.stacked.weights.detach().clone(), step(stepper, passes)
        seen.append(((stepper.stacked.weights != before).any(dim=1).tolist(), stepper.scales.tolist()))
        return losses

    monkeypatch.setattr(StackedStepper, "step", first_step_overflows_in_one)
    settings = EXACT | {"backbone": backbones["bert"], "max_steps": 1}
    runs = train_at_once([make_plan("pfeiffer", "toy-sentiment", seed=seed, **settings) for seed in (0, 1)], "cpu")
    assert seen == [([True, False], [8.0, 2.0**59])] and all(math.isfinite(run.score) for run in runs)


class Counting(TorchDispatchMode):
    count = 0

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.count += 1
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("method", ["pfeiffer", "lora", "unipelt", "compacter", "fusion", "adamix", "full"])
def test_the_operations_of_a_step_do_not_grow_with_the_runs(backbones, monkeypatch, method):
    """An operation that `vmap` has no rule for would be repeated for each run."""
    counts, step = [], StackedStepper.step

    def counted(stepper, passes):
        with Counting() as operations:
            losses = step(stepper, passes)
        counts.append(operations.count)
        return losses

    monkeypatch.setattr(StackedStepper, "step", counted)
    settings = SMALL | {"backbone": backbones["bert"], "max_steps": 2, "precision": "fp32"}
    pools = [options_for(method, backbones["bert"], seed) for seed in (0, 1)]
    for size in (2, 8):
        train_at_once(
            [make_plan(method, "toy-sentiment", seed=s, **settings | pools[s % 2]) for s in range(size)], "cpu"
        )
    assert counts[3] - counts[1] <= 6 * (method == "adamix")  # there each run draws its own routes


# Studies and comparisons


def study(backbone, method="lora", seeds=3, **changes):
    return [Job(method, "toy-sentiment", backbone=backbone, seed=seed, **EXACT | changes) for seed in range(seeds)]


def group_sizes(report):
    return [record.at_once for _, record in report.results.records]


def test_a_study_groups_what_is_compatible_and_keeps_ids_and_probes(backbones, tmp_path):
    bert = backbones["bert"]
    pools = [{"own": job} for job in study(bert, "pfeiffer", 2)]
    jobs = [
        *study(bert, seeds=4),
        *study(bert, seeds=1, rank=2, label="another shape"),
        *study(bert, seeds=1, max_steps=3, label="fewer steps"),
        *study(bert, "unipelt", 2, probes=("gates", "gate-course")),
        *(Job("fusion", "toy-sentiment", backbone=bert, adapters=pool, dropout=0, **EXACT) for pool in pools),
        *study(bert, "head", 2, probes=("inference",)),
    ]
    together = run_study("mine", jobs, store=tmp_path / "together", at_once=3, device="cpu")
    alone = run_study("mine", jobs, store=tmp_path / "alone", device="cpu")
    assert group_sizes(together) == [3, 3, 3, 1, 1, 1, 2, 2, 2, 2, 1, 1] and set(group_sizes(alone)) == {1}
    assert together.results.table().id.tolist() == alone.results.table().id.tolist()
    assert together.results.curves().loss.tolist() == pytest.approx(alone.results.curves().loss.tolist(), abs=2e-4)
    for probe in ("gates", "gate-course"):
        ours, theirs = (report.results.probe(probe) for report in (together, alone))
        assert len(ours) and ours.value.tolist() == pytest.approx(theirs.value.tolist(), abs=1e-4)


def test_a_study_records_the_one_run_that_failed(backbones, tmp_path):
    jobs = study(backbones["bert"], seeds=2) + study(backbones["bert"], seeds=1, lr=1e30, weight_decay=1, label="wild")
    report = run_study("mine", jobs, store=tmp_path, at_once=4)
    assert (report.ran, report.failed, group_sizes(report)) == (2, 1, [3, 3])
    assert "The loss became nan" in Store(tmp_path).get(*report.errors).error


def test_running_out_of_memory_halves_the_group(backbones, tmp_path, monkeypatch):
    step = StackedStepper.step

    def cramped(stepper, passes):
        if len(stepper.views) > 2:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return step(stepper, passes)

    monkeypatch.setattr(StackedStepper, "step", cramped)
    report = run_study("mine", study(backbones["bert"], seeds=5), store=tmp_path, at_once=5)
    assert (report.ran, group_sizes(report)) == (5, [2, 2, 1, 2, 2])


@pytest.mark.gpu
def test_a_gpu_that_really_runs_out_of_memory_goes_on(backbones, tmp_path):
    jobs = study(backbones["bert"], "full", seeds=32)  # each trains half a million weights
    torch.cuda.empty_cache()
    allowed = torch.cuda.memory_reserved() + 300 * 2**20
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        report = run_study("mine", jobs, store=tmp_path, at_once=32, device="cuda")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert report.ran == 32 and 1 < max(group_sizes(report)) < 32


def test_an_interrupted_study_loses_only_the_group_under_way(backbones, tmp_path, monkeypatch):
    groups = []

    def second_is_interrupted(plans, *rest):
        groups.append(len(plans))
        if len(groups) == 2:
            raise KeyboardInterrupt
        return train_at_once(plans, *rest)

    monkeypatch.setattr(worker, "train_at_once", second_is_interrupted)
    with pytest.raises(KeyboardInterrupt):
        run_study("mine", study(backbones["bert"], seeds=4), store=tmp_path, at_once=2)
    report = run_study("mine", study(backbones["bert"], seeds=4), store=tmp_path, at_once=2)
    assert (report.reused, report.ran) == (2, 2)


class Rescaled(torch.nn.Module):
    """With a random tensor that is no parameter, and a running mean."""

    def __init__(self, width, habit):
        super().__init__()
        self.w, self.habit, self.passes = torch.nn.Parameter(torch.zeros(width)), habit, 0
        self.fixed = torch.randn(width)
        self.mean = torch.nn.Buffer(torch.zeros(width))

    def forward(self, y):
        if self.habit == "branches" and self.w.sum() > 1e6:
            return y
        if self.habit == "counts":
            self.passes += 1
        if self.training:
            self.mean.add_(0.1 * self.w.detach())
        return y * (1 + self.w * self.fixed + self.mean.clone())


@pytest.fixture
def own_method(request):
    class Rescaling(peftlab.Method):
        def __init__(self, config, backbone):
            super().__init__(config, backbone)
            value = backbone.blocks[0].attention.projections["value"]
            self.rescaled = Rescaled(value.outputs, request.param)
            value.change_output(self.rescaled)

    peftlab.register("rescaling", Rescaling, lr=0.05)
    yield "rescaling"
    del METHODS["rescaling"]


@pytest.mark.parametrize("own_method", ["none"], indirect=True)
def test_a_users_method_trains_at_once(backbones, own_method):
    settings = EXACT | {"backbone": backbones["bert"]}
    plans = [make_plan(own_method, "toy-sentiment", seed=s, **settings | {"train_size": 9 + s}) for s in range(3)]
    for plan, run in zip(plans, assert_as_alone(plans), strict=True):
        close(run.model.peftlab.rescaled.mean, train_plan(plan, "cpu")[0].model.peftlab.rescaled.mean)


@pytest.mark.parametrize("own_method", ["branches", "counts"], indirect=True)
def test_what_cannot_be_mapped_runs_alone_with_one_notice(backbones, tmp_path, own_method):
    jobs = study(backbones["bert"], own_method, 4) + study(backbones["bert"], own_method, 2, max_steps=1, label="b")
    with warnings.catch_warnings(record=True) as notices:
        warnings.simplefilter("always")
        report = run_study("mine", jobs, store=tmp_path, at_once=2, device="cpu")
    assert group_sizes(report) == [1] * 6
    assert ["'rescaling' cannot train at once" in str(notice.message) for notice in notices] == [True]


def test_gates_that_read_the_padding_run_alone(backbones, tmp_path):
    with pytest.warns(UserWarning, match="reads the padding"):
        report = run_study("mine", study(backbones["bert"], "unipelt", 2, gate_padding=True), store=tmp_path, at_once=2)
    assert group_sizes(report) == [1, 1]


def test_compare_trains_its_rates_and_then_its_seeds_at_once(backbones, tmp_path, monkeypatch):
    def contest(**how):
        monkeypatch.setenv("PEFTLAB_CACHE", str(tmp_path / str(len(how))))
        settings = EXACT | {"backbone": backbones["bert"], "seeds": 4, "lr_factors": (1, 3), "device": "cpu"}
        return peftlab.compare(["lora"], "toy-sentiment", **settings, **how)

    alone, together = contest(), contest(at_once=8)
    assert [record.at_once for _, record in together.results.records] == [2, 3, 3, 3]
    assert together.results.table().id.tolist() == alone.results.table().id.tolist()
    assert together.run("LoRA").evaluate() == together.run("LoRA").score


@pytest.mark.parametrize("wrong", [0, -1, 2.5, "4", 10**9])
def test_a_wrong_number_of_runs_is_refused(backbones, wrong):
    with pytest.raises(PeftlabError, match="whole number from 1"):
        run_study("mine", study(backbones["bert"]), at_once=wrong)


def test_the_default_follows_the_free_memory_and_what_a_run_trains():
    lora, full = (make_plan(method, "toy-sentiment") for method in ("lora", "full"))
    t4, h100 = 12e9, 64e9
    assert grouping.group_sizes(None, "cpu")(lora) == grouping.runs_that_fit(lora, 1e9) == 1
    assert 1 < grouping.runs_that_fit(full, t4) < grouping.runs_that_fit(lora, t4) < grouping.runs_that_fit(lora, h100)


def test_a_notebook_repeats_its_runs_over_seeds_with_a_pool_for_each(backbones, monkeypatch):
    monkeypatch.setattr(cached, "group_sizes", lambda *_: lambda plan: 8)
    lab = peftlab.Lab("mine", scale="gpu", device="cpu", backbone=backbones["bert"], seed=5)
    adapter = lab.train("pfeiffer", "toy-sentiment", **EXACT)
    fusion = lab.train("fusion", "toy-sentiment", adapters={"own": adapter}, **EXACT)
    live = lab.over_seeds([adapter, fusion])
    adapters, fusions = ([record for _, record in live.only(label).records] for label in ("Adapter", "Fusion"))
    assert [(record.settings["seed"], record.at_once) for record in fusions] == [(5, 1), (6, 3), (7, 3), (8, 3)]
    assert [record.settings["options"]["adapters"][0]["run"] for record in fusions] == [r.id for r in adapters]
    assert live.compare("Fusion", "Adapter").seeds == 4

    quick = peftlab.Lab("mine", scale="quick", device="cpu", backbone=backbones["bert"])
    assert quick.over_seeds({"mine": quick.train("head", "toy-sentiment", **EXACT)}).table().label.tolist() == ["mine"]


@pytest.mark.parametrize("p", [0.1, 0.5])
def test_mapped_dropout_drops_at_its_rate_is_unbiased_and_differs_between_runs(p):
    torch.manual_seed(0)
    first, second = torch.func.vmap(mapped_dropout, (0, None), randomness="different")(torch.ones(2, 301, 333), p)
    assert (first == 0).float().mean() == pytest.approx(p, abs=0.005) and first.mean() == pytest.approx(1, abs=0.01)
    assert ((first == 0) & (second == 0)).float().mean() == pytest.approx(p * p, abs=0.005)
