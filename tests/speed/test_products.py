import copy

import pytest
import torch
from tiny import attached, batch_for, every_family, logits
from torch import nn

from peftlab.speed import products
from peftlab.training.device import Hardware

pytestmark = pytest.mark.skipif(not hasattr(torch.ops.mkldnn, "_linear_pointwise"), reason="torch without oneDNN")


@pytest.fixture
def layers(monkeypatch):
    monkeypatch.setattr(products, "onednn_dtypes", lambda: (torch.float32,))  # whoever made this processor
    torch.manual_seed(0)
    stock = nn.Sequential(nn.Linear(24, 40), nn.Linear(40, 8, bias=False)).requires_grad_(False)
    fast = copy.deepcopy(stock)
    products.use_fast_products(fast)
    return stock, fast


@pytest.mark.parametrize("shape", [(1, 24), (3, 7, 24), (24,), (0, 24)])
def test_a_frozen_product_equals_torchs(layers, shape):
    x = torch.randn(shape, requires_grad=True)
    expected, got = (layer(x) for layer in layers)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (got, expected)))


def test_only_frozen_layers_take_the_shortcut(layers):
    x = torch.randn(5, 24, requires_grad=True)
    assert "FrozenLinear" in layers[1](x).grad_fn.name()
    for layer in layers:
        layer[0].bias.requires_grad_(True)
        layer(x).square().sum().backward()
    torch.testing.assert_close(*(layer[0].bias.grad for layer in layers))


def test_a_deep_copy_uses_its_own_weights(layers):
    twin = copy.deepcopy(layers[1])
    twin[1].weight.zero_()
    x = torch.randn(5, 24)
    assert not twin(x).any() and layers[1](x).any()


@every_family
def test_a_model_placed_in_bf16_can_be_called_outside_autocast(family):
    model = attached("unipelt", family)
    batch = batch_for(model)
    expected = logits(model, batch)
    Hardware(torch.device("cpu"), "bf16").place(model)
    torch.testing.assert_close(logits(model, batch), expected, atol=0.05 * expected.abs().max().item(), rtol=0)
