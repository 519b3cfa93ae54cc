"""DINOv2's class token (Oquab et al., 2023)."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from torch import Tensor, cat, einsum
from torch.nn import functional as F

from emocause.extract.encoders.fast.blocks import Block, attention_for, frozen
from emocause.extract.encoders.fast.layers import Dense, Layer, exact, layer_norm, side_by_side
from emocause.extract.pretrained.weights import Unrecognised, Weights
from emocause.runtime.devices import Runtime


class Dinov2:
    def __init__(self, weights: Weights, config: Mapping[str, Any], runtime: Runtime, size: Sequence[int]) -> None:
        if config["model_type"] != "dinov2" or config["hidden_act"] != "gelu" or config["use_swiglu_ffn"]:
            raise Unrecognised(config["model_type"])
        weights = weights.beside("embeddings.cls_token")
        projection = weights.under("embeddings.patch_embeddings.projection")
        self._patch, self._runtime = config["patch_size"], runtime
        self._project = Dense(projection["weight"].permute(0, 2, 3, 1).flatten(1), projection["bias"], runtime)
        self._positions = exact(_positions(weights, [side // self._patch for side in size]), runtime)
        layers = [weights.under(f"encoder.layer.{number}") for number in range(config["num_hidden_layers"])]
        tokens = self._positions.shape[1]
        self._blocks = [_block(layer, config, runtime, tokens) for layer in layers[:-1]]
        self._top = _TopLayer(layers[-1], config, runtime.in_floats)
        self._last_norm = layer_norm(weights.under("layernorm"), config["layer_norm_eps"], runtime)

    def __call__(self, pixels: Tensor) -> Tensor:
        """[pictures, 3, height, width] -> [pictures, width]."""
        count, tokens, side = len(pixels), self._positions.shape[1], self._patch
        patches = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        x = self._positions.repeat(count, 1, 1)
        x[:, 1:] += self._project(patches.reshape(count * (tokens - 1), -1)).view(count, tokens - 1, -1)
        x = x.flatten(0, 1)
        attention = attention_for([tokens] * count, self._runtime)
        for block in self._blocks:
            x = block(x, attention)
        return self._last_norm(self._top(x.unflatten(0, (count, tokens))))


def _positions(weights: Weights, grid: Sequence[int]) -> Tensor:
    """[1, tokens, width]: the class token at its position, then the patches' positions, scaled to this grid."""
    learned = weights["embeddings.position_embeddings"].float()
    side = math.isqrt(learned.shape[1] - 1)
    square = learned[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    patches = F.interpolate(square, grid, mode="bicubic", align_corners=False).flatten(2).mT
    return cat([learned[:, :1] + weights["embeddings.cls_token"], patches], 1)


def _block(layer: Weights, config: Mapping[str, Any], runtime: Runtime, tokens: int = 0) -> Block:
    def linear(*names: str, gelu: bool = False, scale: str | None = None) -> Layer:
        weight, bias = side_by_side([layer.under(name) for name in names])
        if scale:
            weight, bias = weight.float() * layer[scale][:, None], bias.float() * layer[scale]
        return frozen(weight, bias, runtime, gelu, tokens)

    return Block(
        linear(*(f"attention.attention.{part}" for part in ("query", "key", "value"))),
        linear("attention.output.dense", scale="layer_scale1.lambda1"),
        linear("mlp.fc1", gelu=True),
        linear("mlp.fc2", scale="layer_scale2.lambda1"),
        layer_norm(layer.under("norm1"), config["layer_norm_eps"], runtime),
        layer_norm(layer.under("norm2"), config["layer_norm_eps"], runtime),
        config["num_attention_heads"],
        norm_first=True,
    )


class _TopLayer:
    """For the class token alone, since the patches' own outputs would be thrown away.

    No patch needs its key or value then: the one query goes back through the keys' weights, and the values' weights
    come after the weighted mean. The keys' bias cancels in the softmax.
    """

    def __init__(self, layer: Weights, config: Mapping[str, Any], runtime: Runtime) -> None:
        self._block, attention = _block(layer, config, runtime), layer.under("attention.attention")
        self._query = Dense(*side_by_side([attention.under("query")]), runtime)
        self._by_head = self._block.heads, -1
        self._keys, self._values = (
            exact(attention[f"{part}.weight"], runtime).unflatten(0, self._by_head) for part in ("key", "value")
        )
        self._value_bias = exact(side_by_side([attention.under("value")])[1], runtime)

    def __call__(self, x: Tensor) -> Tensor:
        """[pictures, tokens, width] -> [pictures, width]."""
        block = self._block
        normed = block.attention_norm(x)
        query = self._query(normed[:, 0]).float().unflatten(1, self._by_head)
        probes = einsum("phd,hdw->phw", query * query.shape[2] ** -0.5, self._keys)
        means = (probes @ normed.mT).softmax(2) @ normed
        x = x[:, 0] + block.out(einsum("phw,hdw->phd", means, self._values).flatten(1) + self._value_bias)
        return x + block.down(block.up(block.forward_norm(x)))
