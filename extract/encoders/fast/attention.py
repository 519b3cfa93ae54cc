"""Attention within each of several sequences that lie end to end."""

import itertools
from collections.abc import Sequence
from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.extract.encoders.fast.layers import Layer
from emocause.runtime.devices import has_amx

_LONGEST_IN_TWO_PRODUCTS = 512  # tokens; past this the scores no longer fit the cache


class Attention(Protocol):
    def __call__(self, qkv: Tensor, heads: int, x: Tensor, bias: Layer | None) -> Tensor:
        """[rows, 3 × width] -> [rows, width]. Rows after the last sequence come out as zeros.

        `bias` turns the input `x`, as [sequences, length, width], into [sequences, heads, length, length].
        """
        ...


class ByLength:
    """Neighbouring sequences of equal length attend as one batch. A CPU then spends nothing on padding."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self._groups = [(len(list(same)), length) for length, same in itertools.groupby(lengths)]
        self._rows = sum(lengths)

    def __call__(self, qkv: Tensor, heads: int, x: Tensor, bias: Layer | None) -> Tensor:
        outputs = []
        for part, inputs in zip(self._by_group(qkv), self._by_group(x)):
            added = bias(inputs).to(qkv.dtype) if bias else None
            outputs.append(self._attend(part.unflatten(2, (3, heads, -1)), added).reshape(-1, x.shape[1]))
        return torch.cat([*outputs, qkv.new_zeros(len(x) - self._rows, x.shape[1])])

    def _by_group(self, x: Tensor) -> list[Tensor]:
        """[rows, ...] -> [sequences, length, ...] for each group."""
        parts = x.split([*(count * length for count, length in self._groups), len(x) - self._rows])
        return [part.unflatten(0, group) for part, group in zip(parts, self._groups)]

    def _attend(self, qkv: Tensor, bias: Tensor | None) -> Tensor:
        """[sequences, length, 3, heads, head width] -> [sequences, length, heads, head width]."""
        q, k, v = qkv.permute(2, 0, 3, 1, 4)
        attend = _two_products if gains_by_two_products(q) else F.scaled_dot_product_attention
        return attend(q, k, v, bias).transpose(1, 2)


def gains_by_two_products(q: Tensor) -> bool:
    """In bf16 on a CPU, two plain products beat torch's fused kernel, unless that can use AMX."""
    return q.dtype == torch.bfloat16 and q.shape[2] <= _LONGEST_IN_TWO_PRODUCTS and not has_amx()


def _two_products(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """[sequences, heads, length, head width]."""
    # Softmax ignores what all keys share, and without it the scores are small enough for bf16 to hold.
    q, k, v = (x.contiguous() for x in (q * q.shape[-1] ** -0.5, k - k.mean(2, keepdim=True), v))
    scores = q @ k.mT
    return (scores if bias is None else scores + bias).softmax(-1) @ v


class InOneCall:
    """The sequences are padded for the attention alone. On a GPU, a call for each length would cost far more."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        sizes = torch.tensor(lengths)
        place = torch.arange(max(lengths))
        real = place < sizes[:, None]
        starts = sizes.cumsum(0) - sizes
        self._padded = (starts[:, None] + place).where(real, 0).to(device)  # [sequences, longest], into the rows
        self._unpadded = real.flatten().nonzero()[:, 0].to(device)
        self._mask = None if real.all() else real[:, None, None].to(device)

    def __call__(self, qkv: Tensor, heads: int, x: Tensor, bias: Layer | None) -> Tensor:
        q, k, v = qkv[self._padded].unflatten(2, (3, heads, -1)).permute(2, 0, 3, 1, 4)
        mask = self._mask
        if bias:
            added = bias(x[self._padded]).to(q.dtype)
            mask = added if mask is None else added.masked_fill(~mask, -torch.inf)
        attended = F.scaled_dot_product_attention(q, k, v, mask).transpose(1, 2).reshape(-1, x.shape[1])
        return F.pad(attended[self._unpadded], (0, 0, 0, len(x) - len(self._unpadded)))
