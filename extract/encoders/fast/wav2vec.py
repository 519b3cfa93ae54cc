"""wav2vec 2.0 (Baevski et al., 2020), HuBERT and WavLM (Chen et al., 2022).

Their first layer may normalise over time, so each clip passes the convolutions alone. The transformer
then takes the whole batch, end to end.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.extract.encoders.fast.blocks import Block, States, linear, run
from emocause.extract.encoders.fast.layers import (
    Convolution,
    Dense,
    Layer,
    exact,
    layer_norm,
    side_by_side,
    whole_steps,
)
from emocause.extract.pretrained.weights import Unrecognised, Weights
from emocause.runtime.devices import Runtime

_MAX_FRAMES = 1500  # 30 s
_STRETCH = 100  # frames that pass the convolutions at once on a CPU; more would not stay in the cache
_CONVOLUTION_EPS = 1e-5
type Config = Mapping[str, Any]


class Wav2Vec:
    def __init__(self, weights: Weights, config: Config, processor: Config, runtime: Runtime, depth: int) -> None:
        if not _is_plain(config):
            raise Unrecognised(config["model_type"])
        weights, eps = weights.beside("feature_projection.projection.weight"), config["layer_norm_eps"]
        self._normalise, self._runtime = processor["do_normalize"], runtime
        self._convolutions = _Convolutions(weights.under("feature_extractor.conv_layers"), config, runtime)
        has_norm = config.get("feat_proj_layer_norm", True)
        self._projection_norm = (
            layer_norm(weights.under("feature_projection.layer_norm"), eps, runtime) if has_norm else None
        )
        self._projection = Dense(*side_by_side([weights.under("feature_projection.projection")]), runtime)
        self._position = _position_convolution(weights.under("encoder.pos_conv_embed.conv"), config, runtime)
        self._norm, self._norm_first = (
            layer_norm(weights.under("encoder.layer_norm"), eps, runtime),
            config["do_stable_layer_norm"],
        )
        self._ends_in_norm = self._norm_first and depth == config["num_hidden_layers"]
        distances = _distance_bias(weights, config, runtime) if config["model_type"] == "wavlm" else None
        self._blocks = [
            _block(weights.under(f"encoder.layers.{number}"), config, _runtime_of(number, config, runtime), distances)
            for number in range(depth)
        ]

    def _embed(self, wave: np.ndarray) -> Tensor:
        if self._normalise:
            wave = (wave - wave.mean()) / np.sqrt(wave.var() + 1e-7)
        x = self._convolutions(wave)
        frames = len(x)
        x = self._projection(whole_steps(self._projection_norm(x) if self._projection_norm else x))
        x[frames:] = 0  # what the convolution would pad with
        x = x[:frames].float() + F.gelu(self._position(x.T[None])[0].T[:frames])
        return x if self._norm_first else self._norm(x)

    def __call__(self, waves: Sequence[np.ndarray], layers: Collection[int]) -> tuple[States, list[int]]:
        embedded = [self._embed(wave) for wave in waves]
        lengths = [len(x) for x in embedded]
        last_norm = self._norm if self._ends_in_norm else None
        return run(self._blocks, torch.cat(embedded), lengths, layers, self._runtime, last_norm), lengths


def _is_plain(config: Config) -> bool:
    if config["model_type"] not in ("wav2vec2", "hubert", "wavlm"):
        return False
    has_extras = any(config.get(name) for name in ("add_adapter", "adapter_attn_dim", "conv_pos_batch_norm"))
    uses_gelu = config["hidden_act"] == config["feat_extract_activation"] == "gelu"
    return uses_gelu and math.prod(config["conv_stride"]) == 320 and not has_extras


def _runtime_of(layer: int, config: Config, runtime: Runtime) -> Runtime:
    """In bf16, the top layers of wav2vec 2.0 give features that have little to do with those in fp32."""
    is_sensitive = config["model_type"] == "wav2vec2" and layer >= config["num_hidden_layers"] * 3 // 4
    return Runtime(runtime.device, "fp32") if is_sensitive else runtime


class _Convolutions:
    """[samples] -> [frames, channels]."""

    def __init__(self, layers: Weights, config: Config, runtime: Runtime) -> None:
        sizes, strides = config["conv_kernel"], config["conv_stride"]
        self._runtime, self._first_stride = runtime, strides[0]
        self._over_time = config["feat_extract_norm"] == "group"  # in the first layer; else each frame, in every layer
        self._weight = exact(layers["0.conv.weight"][:, 0], runtime)
        self._bias = exact(
            layers["0.conv.bias"] if "0.conv.bias" in layers else torch.zeros(len(self._weight)), runtime
        )
        self._gain, self._shift = (exact(layers[f"0.layer_norm.{name}"], runtime) for name in ("weight", "bias"))
        self._later: list[tuple[Layer, Layer | None]] = []
        self._stride, self._reach = 1, 1  # of one output frame, in frames of the first layer
        for number in range(1, len(sizes)):
            convolution = Convolution(layers.under(f"{number}.conv"), strides[number], 0, runtime, gelu=self._over_time)
            norm = (
                None if self._over_time else layer_norm(layers.under(f"{number}.layer_norm"), _CONVOLUTION_EPS, runtime)
            )
            self._later.append((convolution, norm))
            self._reach += (sizes[number] - 1) * self._stride
            self._stride *= strides[number]

    def _with_norm_over_time(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """The first layer's weight and bias with its norm folded in, whose statistics follow from the patches'."""
        precise, weight = patches.cpu().double(), self._weight.cpu().double()
        variance = ((weight @ torch.cov(precise.T, correction=0)) * weight).sum(1)
        scaled = self._weight * (self._gain / exact(variance + _CONVOLUTION_EPS, self._runtime).sqrt())[:, None]
        return scaled, self._shift - scaled @ exact(precise.mean(0), self._runtime)

    def __call__(self, wave: np.ndarray) -> Tensor:
        patches = torch.from_numpy(wave).to(self._runtime.device).unfold(0, self._weight.shape[1], self._first_stride)
        weight, bias = self._with_norm_over_time(patches) if self._over_time else (self._weight, self._bias)
        step = self._stride * (_STRETCH if self._runtime.device.type == "cpu" else _MAX_FRAMES)
        stretches = []
        for at in range(0, len(patches) - self._reach + 1, step):
            x = F.linear(patches[at : at + step - self._stride + self._reach], weight, bias)
            if not self._over_time:
                x = F.layer_norm(x, self._gain.shape, self._gain, self._shift, _CONVOLUTION_EPS)
            x = F.gelu(x.to(self._runtime.dtype))
            for convolution, norm in self._later:
                x = F.gelu(norm(convolution(x).float())) if norm else convolution(x)
            stretches.append(x)
        return torch.cat(stretches).float()


def _position_convolution(conv: Weights, config: Config, runtime: Runtime) -> Layer:
    """Its weight is stored as a direction and, for each tap, a length."""
    direction = conv["weight_v"].float()
    weight = conv["weight_g"].float() * direction / direction.square().sum((0, 1), keepdim=True).sqrt()
    weight, bias = (tensor.to(runtime.device, runtime.dtype) for tensor in (weight, conv["bias"]))
    groups = config["num_conv_pos_embedding_groups"]
    return lambda x: F.conv1d(x, weight, bias, padding=weight.shape[2] // 2, groups=groups)


def _block(layer: Weights, config: Config, runtime: Runtime, distances: Tensor | None) -> Block:
    return Block(
        linear([layer.under(f"attention.{part}_proj") for part in "qkv"], runtime),
        linear([layer.under("attention.out_proj")], runtime),
        linear([layer.under("feed_forward.intermediate_dense")], runtime, gelu=True),
        linear([layer.under("feed_forward.output_dense")], runtime),
        layer_norm(layer.under("layer_norm"), config["layer_norm_eps"], runtime),
        layer_norm(layer.under("final_layer_norm"), config["layer_norm_eps"], runtime),
        config["num_attention_heads"],
        config["do_stable_layer_norm"],
        None if distances is None else _gated_bias(layer.under("attention"), distances, runtime),
    )


def _distance_bias(weights: Weights, config: Config, runtime: Runtime) -> Tensor:
    """WavLM's [heads, frames, frames]. Half of each side's buckets are exact, and the rest grow logarithmically."""
    buckets = config["num_buckets"] // 2
    near = buckets // 2
    offset = torch.arange(_MAX_FRAMES) - torch.arange(_MAX_FRAMES)[:, None]
    distance = offset.abs()
    growth = (distance.clamp(min=near) / near).log() / math.log(config["max_bucket_distance"] / near)
    far = (near + growth * (buckets - near)).long().clamp(max=buckets - 1)
    bucket = (offset > 0) * buckets + distance.where(distance < near, far)
    return exact(weights["encoder.layers.0.attention.rel_attn_embed.weight"].T[:, bucket], runtime).contiguous()


def _gated_bias(attention: Weights, distances: Tensor, runtime: Runtime) -> Layer:
    """WavLM scales its bias for distance by a gate on each query."""
    names = ("gru_rel_pos_linear.weight", "gru_rel_pos_linear.bias", "gru_rel_pos_const")
    weight, bias, constant = (exact(attention[name], runtime) for name in names)

    def gated(x: Tensor) -> Tensor:
        count, length, _ = x.shape
        by_head = x.view(count, length, len(distances), -1)
        gates = F.linear(by_head, weight, bias).view(count, length, -1, 2, 4).sum(-1).sigmoid().transpose(1, 2)
        return (gates[..., :1] * (gates[..., 1:] * constant - 1) + 2) * distances[:, :length, :length]

    return gated
