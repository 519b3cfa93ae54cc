"""DINOv2's class token (Oquab et al., 2023)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.extract.encoders.fast.blocks import Block, Dense
from emocause.runtime.devices import Runtime


class Dinov2:
    def __init__(self, model: Any, runtime: Runtime, size: Sequence[int]) -> None:
        embeddings, projection = model.embeddings, model.embeddings.patch_embeddings.projection
        self._patch, self._last_norm = model.config.patch_size, model.layernorm
        self._project = Dense(projection.weight.permute(0, 2, 3, 1).flatten(1), projection.bias, runtime)
        tokens = 1 + (size[0] // self._patch) * (size[1] // self._patch)
        shape = embeddings.cls_token.expand(1, tokens, -1)
        self._positions = embeddings.interpolate_pos_encoding(shape, *size).contiguous().clone()
        self._positions[:, :1] += embeddings.cls_token
        self._blocks = [
            Block(
                Dense.of([layer.attention.q_proj, layer.attention.k_proj, layer.attention.v_proj], runtime),
                Dense.of([layer.attention.o_proj], runtime, scale=layer.layer_scale1.lambda1),
                Dense.of([layer.mlp.fc1], runtime, gelu=True),
                Dense.of([layer.mlp.fc2], runtime, scale=layer.layer_scale2.lambda1),
                layer.norm1,
                layer.norm2,
                model.config.num_attention_heads,
                norm_first=True,
            )
            for layer in model.encoder.layer
        ]

    @staticmethod
    def fits(config: Any) -> bool:
        return config.model_type == "dinov2" and config.hidden_act == "gelu" and not config.use_swiglu_ffn

    def __call__(self, pixels: Tensor) -> Tensor:
        """[pictures, 3, height, width] -> [pictures, width]."""
        count, tokens, side = len(pixels), self._positions.shape[1], self._patch
        patches = pixels.unfold(2, side, side).unfold(3, side, side).permute(0, 2, 3, 4, 5, 1)
        x = self._positions.repeat(count, 1, 1)
        x[:, 1:] += self._project(patches.reshape(count * (tokens - 1), -1)).view(count, tokens - 1, -1)
        x = x.flatten(0, 1)
        for block in self._blocks[:-1]:
            x = block(x, [tokens] * count)
        return self._last_norm(_class_token_only(self._blocks[-1], x, count))


def _class_token_only(block: Block, x: Tensor, count: int) -> Tensor:
    """The top layer: the patches' own outputs would be thrown away."""
    qkv = block.qkv(block.attention_norm(x))
    q, k, v = qkv.view(count, len(x) // count, 3, block.heads, -1).permute(2, 0, 3, 1, 4)
    x = x[:: len(x) // count] + block.out(F.scaled_dot_product_attention(q[:, :, :1], k, v).flatten(1))
    return torch.add(x, block.down(block.up(block.forward_norm(x))))
