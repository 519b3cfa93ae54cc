"""MViTv2 (Li et al., 2022) on timm's weights, with pictures kept channels-last from end to end.

timm copies every query, key and value to channels-first and back for its pooling convolutions, and adds
the relative positions in separate passes over the attention scores. Here the heads share one depthwise
convolution, and the positions ride in the product of queries and keys as extra columns.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.extract.encoders.fast.layers import Dense
from emocause.runtime.devices import Runtime


def _dense(linear: nn.Linear, runtime: Runtime, gelu: bool = False) -> Dense:
    return Dense(linear.weight, linear.bias, runtime, gelu)


class _Pooled:
    """Queries, keys or values: [pictures, H, W, width] -> [pictures, H', W', heads, head width]."""

    def __init__(self, attention: Any, which: str, runtime: Runtime) -> None:
        pool, norm = getattr(attention, f"pool_{which}"), getattr(attention, f"norm_{which}")
        weight, bias = (part.chunk(3)["qkv".index(which)] for part in (attention.qkv.weight, attention.qkv.bias))
        self._project, self._heads, self._pool = Dense(weight, bias, runtime), attention.num_heads, pool
        self._kernel = pool.weight.repeat(self._heads, 1, 1, 1).to(runtime.dtype)
        self._norm = norm.normalized_shape, norm.weight.to(runtime.dtype), norm.bias.to(runtime.dtype), norm.eps

    def __call__(self, x: Tensor) -> Tensor:
        x = self._project(x).permute(0, 3, 1, 2)
        x = F.conv2d(x, self._kernel, None, self._pool.stride, self._pool.padding, groups=len(self._kernel))
        return F.layer_norm(x.permute(0, 2, 3, 1).unflatten(3, (self._heads, -1)), *self._norm)


def _by_distance(table: Tensor, queries: int, keys: int) -> Tensor:
    """[queries, keys, head width]: the learned vector for each distance along one axis."""
    query_step, key_step = max(keys / queries, 1.0), max(queries / keys, 1.0)
    query, key = (torch.arange(count, device=table.device) for count in (queries, keys))
    return table[(query[:, None] * query_step + (keys - 1 - key) * key_step).long()]


class _Block:
    def __init__(self, block: Any, runtime: Runtime) -> None:
        self._block, self._dtype = block, runtime.dtype
        self._q, self._k, self._v = (_Pooled(block.attn, which, runtime) for which in "qkv")
        self._out = _dense(block.attn.proj, runtime)
        self._up, self._down = _dense(block.mlp.fc1, runtime, gelu=True), _dense(block.mlp.fc2, runtime)
        self._widen = block.shortcut_proj_attn and _dense(block.shortcut_proj_attn, runtime)

    def _position_tables(self, q: Tensor, k: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """For rows and for columns, [queries, head width, keys]; and each key's row and column, one-hot."""
        attention, (rows, columns) = self._block.attn, k.shape[1:3]
        key = torch.arange(rows * columns, device=k.device)
        return (
            _by_distance(attention.rel_pos_h.to(k.dtype), q.shape[1], rows).mT,
            _by_distance(attention.rel_pos_w.to(k.dtype), q.shape[2], columns).mT,
            torch.cat([F.one_hot(key // columns, rows), F.one_hot(key % columns, columns)], 1).to(k.dtype),
        )

    def _attend(self, x: Tensor) -> Tensor:
        q, k, v = self._q(x), self._k(x), self._v(x)
        by_row, by_column, places = self._position_tables(q, k)
        count, rows, columns, heads, _ = q.shape
        vertical = (q.flatten(2, 3) @ by_row).unflatten(2, (columns, heads))
        horizontal = q.permute(2, 0, 1, 3, 4).flatten(1, 3) @ by_column
        horizontal = horizontal.unflatten(1, (count, rows, heads)).permute(1, 2, 0, 3, 4)
        queries = torch.cat([part.flatten(1, 2).transpose(1, 2) for part in (q, vertical, horizontal)], 3)
        scaled = (k - k.mean((1, 2), keepdim=True)).flatten(1, 2).transpose(1, 2) * self._block.attn.scale
        keys = torch.cat([scaled, places.expand(count, heads, -1, -1)], 3)
        attended = (queries @ keys.mT).softmax(-1) @ v.flatten(1, 2).transpose(1, 2)
        return self._out(q.add_(attended.transpose(1, 2).unflatten(1, (rows, columns))).flatten(3))

    def __call__(self, x: Tensor) -> Tensor:
        """[pictures, H, W, width] in fp32."""
        normed = self._block.norm1(x).to(self._dtype)
        x = self._widen(normed) if self._widen else x
        if self._block.shortcut_pool_attn is not None:
            x = self._block.shortcut_pool_attn(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        x = x.float().add_(self._attend(normed))
        return x.add_(self._down(self._up(self._block.norm2(x))))


class MViT:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        self._embed, self._last_norm, self._dtype = model.patch_embed.proj.to(runtime.dtype), model.norm, runtime.dtype
        self._blocks = [_Block(block, runtime) for stage in model.stages for block in stage.blocks]

    @staticmethod
    def fits(model: Any) -> bool:
        """The variants that pool by convolution and have no class token, as the paper's does."""
        if type(model).__name__ != "MultiScaleVit" or model.cls_token is not None or model.pos_embed is not None:
            return False
        return model.global_pool == "avg" and all(
            type(block.attn).__name__ == "MultiScaleAttention"
            and all(isinstance(getattr(block.attn, f"pool_{which}"), nn.Conv2d) for which in "qkv")
            and block.attn.residual_pooling
            and block.attn.rel_pos_type == "spatial"
            and block.shortcut_proj_mlp is None
            for stage in model.stages
            for block in stage.blocks
        )

    def __call__(self, pixels: Tensor) -> Tensor:
        """[pictures, 3, height, width] -> [pictures, width]."""
        x = self._embed(pixels.to(self._dtype)).permute(0, 2, 3, 1).float()
        for block in self._blocks:
            x = block(x)
        return self._last_norm(x).mean((1, 2))
