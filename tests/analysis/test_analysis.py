"""Probes and interventions."""

import pytest
import torch
from tiny import QUICK, attached, batch_for, close, differ, every_family, logits, pool, randomise, stock

import peftlab
from peftlab import PeftlabError, plots

CHANGES = [
    ("lora", {"scale": 0.5}), ("houlsby", {"mute": "adapter", "layers": 1}), ("compacter", {"scale": 2}),
    ("prefix", {"mute": "prefix"}), ("fusion", {"mute": ["a", "c"]}),
    ("fusion", {"mute": "fusion", "layers": 2}), ("unipelt", {"gate": {"lora": 1}}),
    ("unipelt", {"mute": ["prefix", "lora"], "gate": 0.9}), ("adamix", {"route": 2}),
    ("adamix-lora", {"route": "random"}), ("adamix", {"route": [0.5, 0.5, 0, 0]}),
]  # fmt: skip


@every_family
@pytest.mark.parametrize(("method", "change"), CHANGES)
def test_an_intervention_acts_and_is_undone_even_by_an_exception(method, change, family):
    model = attached(method, family)
    before = logits(model)
    with pytest.raises(ZeroDivisionError), peftlab.intervene(model, **change):
        assert differ(logits(model), before)
        _ = 1 / 0
    assert torch.equal(logits(model), before)


@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_muting_everything_leaves_the_backbone_but_closing_the_gates_does_not(family):
    model = attached("unipelt", family)
    with peftlab.intervene(model, mute=["adapter", "lora", "prefix"]):
        close(logits(model), logits(stock(family)))
    with peftlab.intervene(model, gate=0):  # zero keys still take a share of the softmax
        assert differ(logits(model), logits(stock(family)))


def test_scaling_lora_is_changing_alpha():
    model = attached("lora", "bert", alpha=16)
    with peftlab.intervene(model, scale=0.25):
        close(logits(model), logits(attached("lora", "bert", alpha=4)))


def test_muting_an_adapter_is_fusing_the_rest():
    model = attached("fusion", "bert")
    rest = attached("fusion", "bert", adapters={name: a for name, a in pool("bert").items() if name != "b"})
    rest.load_state_dict({n: p for n, p in model.named_parameters() if p.requires_grad}, strict=False)
    with peftlab.intervene(model, mute="b"):
        close(logits(model), logits(rest))


@pytest.mark.parametrize("family", ["t5", "gpt2"])
def test_dropping_every_fusion_leaves_the_backbone(family):
    model = attached("fusion", family)
    with peftlab.intervene(model, mute="fusion"):
        close(logits(model), logits(stock(family)))


@pytest.mark.parametrize("fast", [True, False])
def test_a_pruned_fusion_equals_the_muted_one_and_saves_smaller(fast, tmp_path):
    model = attached("fusion", "bert", fast=fast)
    whole, pruned = logits(model), peftlab.prune(model, ["c", "a"])
    close(logits(model), whole, 0)
    with peftlab.intervene(model, mute="b"):
        close(logits(pruned), logits(model))
    peftlab.save(pruned, tmp_path / "pruned")
    restored = peftlab.restore(stock("bert"), tmp_path / "pruned")
    assert peftlab.parts(restored, "fusion")[0].names == ["a", "c"]
    close(logits(restored), logits(pruned))
    for keep, message in [([], "at least one"), ("d", "Unknown adapter 'd'")]:
        with pytest.raises(PeftlabError, match=message):
            peftlab.prune(model, keep)


@pytest.mark.parametrize("method", ["adamix", "adamix-lora"])
def test_a_random_route_is_one_expert_for_each_example(method):
    model = attached(method, "bert")
    batch, fixed = batch_for(model, [5, 3] * 12), []
    for expert in range(4):
        with peftlab.intervene(model, route=expert, layers=2):
            fixed.append(logits(model, batch))
    with peftlab.intervene(model, route="random", layers=2):
        distance, expert = (torch.stack(fixed) - logits(model, batch)).abs().amax(-1).min(0)
    assert distance.max() < 1e-5 and len(set(expert.tolist())) > 2


@pytest.mark.parametrize(
    ("method", "change", "message"),
    [
        ("lora", {"gate": 1}, "no gates"),
        ("lora", {"scale": 1, "layers": 3}, r"among \[1, 2\]"),
        ("unipelt", {"mute": "prefx"}, "Did you mean 'prefix'"),
        ("unipelt", {"gate": {"adaptor": 1}}, "Did you mean 'adapter'"),
        ("fusion", {"mute": ["a", "b", "c"]}, "at least one"),
        ("adamix", {"route": 4}, "numbered from 0"),
        ("adamix", {"route": [1, 1, 1, 1]}, "sum to 1"),
    ],
)
def test_an_intervention_without_meaning_is_refused(method, change, message):
    with pytest.raises(PeftlabError, match=message), peftlab.intervene(attached(method, "bert"), **change):
        pass


def trained(method, backbone, **options):
    if method == "fusion":
        adapters = [peftlab.train("pfeiffer", t, backbone=backbone, **QUICK) for t in ("toy-sentiment", "toy-choice")]
        options["adapters"] = adapters
    run = peftlab.train(method, "toy-sentiment", backbone=backbone, precision="fp32", **QUICK, **options)
    randomise(run.model)
    return run


@every_family
@pytest.mark.parametrize("method", ["fusion", "unipelt"])
def test_capture_leaves_padding_out_and_keeps_the_order(backbones, method, family):
    run, texts = trained(method, backbones[family]), ["a much longer text than the other one is", "short"]
    both, alone = peftlab.capture(run, texts), peftlab.capture(run, texts[1:])
    assert both.query("example == 1").value.tolist() == pytest.approx(alone.value.tolist(), abs=1e-5)
    tokens = peftlab.capture(run, texts, per="token")
    means = (
        tokens.groupby(["example", "stack", "layer", "part"]).value.mean().groupby(["stack", "layer", "part"]).mean()
    )
    layers = peftlab.capture(run, texts, per="layer").set_index(["stack", "layer", "part"]).value
    assert layers.to_dict() == pytest.approx(means.to_dict())
    assert any("short" in token for token in tokens.query("example == 1").token)
    if method == "fusion":
        assert set(both.part) == {"toy-sentiment", "toy-choice"}
        assert (tokens.groupby(["example", "stack", "layer", "position"]).value.sum() - 1).abs().max() < 1e-5


def test_a_captured_gate_is_the_mean_of_sigmoids(backbones):
    run = trained("unipelt", backbones["bert"])
    h = run.model.bert.embeddings(run.codec.tokenizer("a fine film", return_tensors="pt").input_ids)
    gate = next(g for g in peftlab.parts(run, "gate") if g.controls == "prefix")
    captured = peftlab.capture(run, ["a fine film"]).query("layer == 1 and part == 'prefix'").value.item()
    assert captured == pytest.approx(torch.sigmoid(gate.w(h)).mean().item(), abs=1e-6)


def test_compare_routes_agrees_with_evaluating_each_way(backbones):
    run = trained("adamix", backbones["bert"])
    table = peftlab.compare_routes(run, passes=3, repeats=2)
    labels = torch.tensor(run.task.test.label)
    with peftlab.intervene(run, route=1):
        expected = torch.nn.functional.cross_entropy(run.logits(run.task.test), labels).item()
    assert table.query("mode == 'fixed' and repeat == 1").log_loss.item() == pytest.approx(expected, abs=1e-5)
    assert table.query("mode == 'merged'").score.item() == run.evaluate()
    torch.manual_seed(0)
    with peftlab.intervene(run, route="random"):
        p = sum(run.logits(run.task.test).softmax(-1) for _ in range(3)) / 3
    expected = -p[range(len(p)), labels].log().mean().item()
    assert table.query("passes == 3").log_loss.tolist() == pytest.approx([expected] * 2, abs=1e-5)


def test_single_routes_are_the_passes_in_turn(backbones):
    table = peftlab.compare_routes(trained("adamix", backbones["bert"]), passes=3, repeats=4)
    a, b, c, again = table.query("mode == 'ensemble' and passes == 1").log_loss
    assert len({a, b, c}) == 3 and again == a


def loss_of(run):
    return torch.nn.functional.cross_entropy(run.logits(run.task.test), torch.tensor(run.task.test.label)).item()


def test_a_mixtures_landscape_has_the_experts_at_its_corners_and_the_merger_in_its_middle(backbones):
    run = trained("adamix", backbones["bert"], experts=3)
    losses = peftlab.landscape(run, steps=3).set_index(["first", "second", "third"]).log_loss
    assert len(losses) == 10 and losses[1 / 3, 1 / 3, 1 / 3] == pytest.approx(loss_of(peftlab.merge(run)), abs=1e-5)
    with peftlab.intervene(run, route=2):
        assert losses[0, 0, 1] == pytest.approx(loss_of(run), abs=1e-5) != losses[1, 0, 0]


def test_the_landscape_between_runs_averages_all_that_they_trained(backbones):
    a, b = (peftlab.train("pfeiffer", "toy-sentiment", backbone=backbones["bert"], seed=s, **QUICK) for s in (0, 1))
    ends = [loss_of(a), loss_of(b)]
    table = peftlab.landscape([a, b], steps=2)
    assert loss_of(a) == ends[0] and table.log_loss[[0, 2]].tolist() == pytest.approx(ends, abs=1e-6)
    theirs = b.model.state_dict()
    a.model.load_state_dict({name: (w + theirs[name]) / 2 for name, w in a.model.state_dict().items()})
    assert table.log_loss[1] == pytest.approx(loss_of(a), abs=1e-6)
    assert plots.landscape(table.assign(label="two")).axes[0].lines[0].get_ydata().tolist() == table.log_loss.tolist()
    for subject, reason in [([a], "two or three"), ([a, trained("lora", backbones["bert"])], "cannot be averaged"),
                            (trained("adamix", backbones["bert"], experts=1), "One expert")]:  # fmt: skip
        with pytest.raises(PeftlabError, match=reason):
            peftlab.landscape(subject)
