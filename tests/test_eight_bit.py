import os
import platform
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import SAMPLE, refusal
from torch.nn import functional as F

from emocause.extract.catalogue import encoder_for, make_recipe
from emocause.extract.encoders.fast import blocks, row_threads
from emocause.extract.encoders.fast.avx2_attention import attend_in_shorts
from emocause.extract.encoders.fast.avx2_product import Avx2Product
from emocause.extract.encoders.fast.avx2_shorts import DenseInShorts
from emocause.extract.encoders.fast.compiled_attention import CompiledAttention, softmax_in_place
from emocause.extract.encoders.fast.deferring import output_of
from emocause.extract.encoders.fast.eight_bit import ByteWeights, CentredEightBit, EightBit, _in_bytes
from emocause.extract.encoders.fast.layers import Norm
from emocause.extract.encoders.fast.row_kernels import ZERO
from emocause.pipeline.tuning.trainable import _Trained
from emocause.runtime.devices import DTYPES, Runtime

pytestmark = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="int8 is for x86")
OFFERED = Runtime(torch.device("cpu"), "fp32", prefers_int8=True)

needs_avx2 = pytest.mark.skipif(torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"), reason="needs AVX2")


def layer_with_outliers():
    """As in a transformer, a few channels are far larger than the rest, and have small weights."""
    torch.manual_seed(0)
    sizes = torch.ones(384).index_fill(0, torch.tensor([7, 300]), 60)
    return torch.randn(50, 384) * sizes, torch.randn(128, 384) / sizes / 10, torch.randn(128)


@pytest.mark.parametrize("gelu", [False, True])
def test_outliers_cost_little(gelu):
    x, weight, bias = layer_with_outliers()
    exact = F.gelu(F.linear(x, weight, bias)) if gelu else F.linear(x, weight, bias)
    assert 0 < (EightBit(ByteWeights.of(weight, bias), gelu)(x) - exact).norm() / exact.norm() < 0.02


@needs_avx2
@pytest.mark.parametrize(("count", "width"), [(1, 64), (21, 384), (70, 4096)])
def test_sums_in_16_bits_are_exact_even_where_the_input_matches_the_weights(count, width):
    rows = np.random.default_rng(0).standard_normal((count, width), np.float32)
    rows[0] = np.arange(width) < width // 64  # which the rotation spreads evenly over every run
    plain = np.zeros(count, np.int64), np.zeros((1, width), np.float32), np.ones(width, np.float32)
    weights = (_in_bytes(rows, *plain, Avx2Product.weight_norm, True)[0] ^ ZERO).view(np.int8)
    product = Avx2Product(weights, np.full(count, 0.5, np.float32))
    for sign in (1, -1):
        whole, _ = _in_bytes(sign * rows, *plain, Avx2Product.input_norm, False)
        exact = (whole.astype(np.int64) - ZERO) @ weights.T
        assert np.array_equal(product(whole), exact.astype(np.float32) / 2)


@pytest.mark.parametrize("capability", ["avx2", "default"], ids=["our product", "oneDNN's"])
def test_a_cpu_without_vnni_does_not_overflow(capability):
    x, weight, bias = layer_with_outliers()
    torch.save((x, weight, bias), "layer.pt")
    script = (
        f"import torch; from {EightBit.__module__} import ByteWeights, EightBit; x, *layer = torch.load('layer.pt'); "
        "torch.save(EightBit(ByteWeights.of(*layer))(x), 'found.pt')"
    )
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": capability}
    subprocess.run([sys.executable, "-c", script], env=environment, check=True)
    exact = F.linear(x, weight, bias)
    assert (torch.load("found.pt") - exact).norm() / exact.norm() < 0.02


def test_a_row_depends_on_no_other_and_one_that_is_not_finite_stays_so():
    x, weight, bias = layer_with_outliers()
    layer, others = EightBit(ByteWeights.of(weight, bias), gelu=True), x.clone()
    others[1], others[2, 5], others[3, 9] = 0, torch.nan, torch.inf
    found = layer(others)
    assert torch.equal(found[0], layer(x[:1])[0])
    assert torch.allclose(found[1], F.gelu(bias), atol=1e-3)
    assert not found[2:4].isfinite().all(1).any()


def test_what_a_pictures_patches_share_and_its_class_token_lose_little():
    x, weight, bias = layer_with_outliers()
    pictures = x.view(2, 25, -1) + 50 * torch.randn(2, 1, 384)
    pictures[:, 0] *= -1
    layer = CentredEightBit(weight, bias, OFFERED, gelu=False, tokens=25)
    found, plain = (
        each(pictures.flatten(0, 1)).view(2, 25, -1) for each in (layer, EightBit(ByteWeights.of(weight, bias)))
    )
    exact = F.linear(pictures, weight, bias)
    assert (found - exact).norm() < (plain - exact).norm() / 10
    assert (found - exact)[:, 0].norm() < 5e-4 * exact[:, 0].norm()
    assert torch.allclose(layer(pictures[1]), found[1], atol=1e-3)


def test_it_is_the_default_only_where_it_was_measured_and_works(tiny, monkeypatch):
    known, unknown = (encoder_for(make_recipe("text", str(n))) for n in ("FacebookAI/roberta-base", tiny("roberta")))
    assert [encoder.runtime_for(OFFERED).precision for encoder in (known, unknown)] == ["int8", "fp32"]
    monkeypatch.setattr(blocks, "has_int8", lambda: False)
    assert known.runtime_for(OFFERED).precision == "fp32"
    assert "cannot multiply in int8" in refusal("extract-features", SAMPLE, "--modality", "text", "--precision", "int8")


@pytest.mark.parametrize("openmp", [row_threads._gomp_parallel, None], ids=["as it is", "without OpenMP"])
def test_threads_share_the_rows_without_changing_them_or_hiding_an_error(monkeypatch, openmp):
    x, weight, bias = layer_with_outliers()
    expected = EightBit(ByteWeights.of(weight, bias), gelu=True)(x)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)
    monkeypatch.setattr(row_threads, "_WORTH_A_THREAD", 1)
    monkeypatch.setattr(row_threads, "_gomp_parallel", openmp)
    assert torch.equal(EightBit(ByteWeights.of(weight, bias), gelu=True)(x), expected)
    with pytest.raises(ZeroDivisionError):
        row_threads.by_rows(lambda part: 1 / int(part[0]), [np.array([1, 1, 0])])


@pytest.mark.parametrize(("spread", "offset"), [(0, 0), (3, 0), (3, -500), (200, 5000)])
def test_softmax_is_as_close_as_bf16_allows(spread, offset):
    torch.manual_seed(0)
    scores = (torch.randn(2, 3, 70, 131) * spread + offset).bfloat16()
    exact = scores.double().softmax(-1)
    assert torch.allclose(softmax_in_place(scores).double(), exact, rtol=0.006, atol=1e-30)


@pytest.mark.parametrize(
    ("dtype", "spread", "error", "amx"),
    [("fp32", 1, 2e-3, False), ("fp32", 30, 0.06, False), ("bf16", 1, 0.02, False), ("bf16", 1, 0.02, True)],
)
def test_compiled_attention_is_torchs_at_every_length(dtype, spread, error, amx, monkeypatch):
    monkeypatch.setattr("emocause.extract.encoders.fast.attention.has_amx", lambda: amx)
    if spread > 1:  # scores in the thousands are good to only a few tenths in 16 bits
        monkeypatch.setattr(f"{CompiledAttention.__module__}.can_run", lambda: False)
    torch.manual_seed(0)
    lengths = [1, 13, 13, 32, 40, 70, 70, 131, 520]
    qkv = torch.randn(sum(lengths) + 5, 3, 2, 64) * spread
    qkv[:, 1] += 20 * (dtype == "bf16")  # what the keys share would swamp scores in bf16
    attention = CompiledAttention(lengths, DTYPES[dtype])
    *found, spare = attention(qkv.flatten(1), 2, qkv[:, 0].flatten(1), None).split([*lengths, 5])
    for attended, part in zip(found, qkv.double().split([*lengths, 5])):
        exact = F.scaled_dot_product_attention(*part.permute(1, 2, 0, 3)).transpose(0, 1).flatten(1)
        assert torch.allclose(attended.double(), exact, atol=error)
    assert not spare.any()


@needs_avx2
@pytest.mark.parametrize(("count", "outputs", "width"), [(1, 16, 64), (6, 21, 1536), (9, 70, 4096)])
def test_a_layer_in_16_bits_is_close_even_where_the_input_matches_the_weights(count, outputs, width):
    torch.manual_seed(0)
    weight, bias = torch.randn(outputs, width), torch.randn(outputs)
    weight[0, 1:] = 0
    x = -3 * weight[:count]
    found = DenseInShorts(weight.numpy(), bias.numpy())(x)
    assert ((found - F.linear(x, weight, bias)).abs() < 1e-4 * x.norm(dim=1)[:, None] * weight.norm(dim=1)).all()


def in_shorts_and_exactly(qkv):
    found = torch.empty(qkv[:, :, 0].shape)
    attend_in_shorts(qkv.numpy(), found.numpy())
    return found, F.scaled_dot_product_attention(*qkv.double().permute(2, 0, 3, 1, 4)).transpose(1, 2).float()


@needs_avx2
@pytest.mark.parametrize(
    ("length", "error"), [(64, 0.01), (65, 0.01), (78, 0.01), (257, 0.01), (512, 0.01), (1500, 0.02)]
)
def test_attention_in_16_bits_keeps_a_quiet_head_beside_a_loud_one(length, error):
    torch.manual_seed(0)
    qkv = torch.randn(2, length, 3, 3, 64)
    qkv[:, :, :, 1] *= torch.tensor([1e4, 1e-4, 1e4])[:, None]
    qkv[:, 3] = 0
    found, exact = in_shorts_and_exactly(qkv)
    assert ((found - exact).norm(dim=-1) < error * exact.norm(dim=-1)).all()


@needs_avx2
def test_attention_in_16_bits_holds_the_largest_score_and_weight():
    torch.manual_seed(0)
    qkv = torch.randn(1, 70, 3, 1, 64).sign() * 30
    qkv[:, :, 1] = qkv[:, :, 0]  # so each token attends to itself alone
    found, _ = in_shorts_and_exactly(qkv)
    assert torch.allclose(found, qkv[:, :, 2], rtol=1e-3)


@needs_avx2
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_attention_in_16_bits_keeps_what_is_not_finite_to_its_sequence(bad):
    torch.manual_seed(0)
    qkv = torch.randn(2, 67, 3, 2, 64)
    qkv[0, -1] = bad
    found, exact = in_shorts_and_exactly(qkv)
    assert not found[0].isfinite().any()
    assert torch.allclose(found[1], exact[1], atol=2e-3)


@pytest.mark.parametrize("tokens", [0, 25])
def test_steps_that_share_a_pass_give_what_they_give_apart(tokens):
    x, weight, bias = layer_with_outliers()
    runtime, norm = Runtime(torch.device("cpu"), "int8"), Norm(torch.randn(384), torch.randn(384), 0.5)
    up = blocks.frozen(weight, bias, runtime, gelu=True, picture_tokens=tokens)
    down = blocks.frozen(torch.randn(384, 128), torch.randn(384), runtime, picture_tokens=tokens)
    apart = x + down(up(x))
    total, normed = output_of(down, x, before=up).plus_and_normed(x, norm)
    assert torch.allclose(total, apart, atol=1e-3)
    assert torch.allclose(normed, norm(apart), atol=1e-3)
    assert torch.allclose(output_of(down, x, before=up).plus(x), apart, atol=1e-3)


def test_a_layer_that_is_trained_in_8_bits_gets_nearly_the_exact_gradients():
    given = [part.requires_grad_() for part in layer_with_outliers()]
    upstream = 1e-7 * torch.randn(50, 128)
    exact, found = F.linear(*given), _Trained.apply(*given, Runtime(torch.device("cpu"), "int8"))
    for ours, theirs in zip(*((y, *torch.autograd.grad(y, given, upstream)) for y in (found, exact)), strict=True):
        assert (ours - theirs).norm() / theirs.norm() < 0.02
