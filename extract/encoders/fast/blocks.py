"""Transformer layers run on sequences laid end to end, with no padding.

BERT, Whisper, wav2vec 2.0 and DINOv2 share this one forward pass over the library's own weights. The
matrix products run in the runtime's precision. The residual stream and the norms stay in fp32.
"""

import itertools
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.runtime.devices import Runtime

Layer = Callable[[Tensor], Tensor]
_PLAIN_ATTENTION = 512  # tokens; past this the scores no longer fit the cache
_ROW_STEP = 32  # oneDNN compiles a kernel for each shape, so the number of rows is rounded up to few values


class Dense:
    """A frozen linear layer with an optional GELU. On a CPU its weights are packed once for oneDNN."""

    def __init__(self, weight: Tensor, bias: Tensor | None, runtime: Runtime, gelu: bool = False) -> None:
        self._gelu, self._dtype = gelu, runtime.dtype
        self._weight = weight.detach().to(runtime.device, runtime.dtype).contiguous()
        self._bias = None if bias is None else bias.detach().to(runtime.device, runtime.dtype)
        self._packed = runtime.device.type == "cpu" and _onednn_takes(runtime.precision)
        if self._packed:
            self._weight = torch.ops.mkldnn._reorder_linear_weight(self._weight, 1024)

    @staticmethod
    def of(linears: Sequence[nn.Linear], runtime: Runtime, gelu: bool = False, scale: Tensor | float = 1.0) -> "Dense":
        """Several layers side by side, their output multiplied by `scale`."""
        weight = torch.cat([linear.weight for linear in linears])
        bias = torch.cat([torch.zeros_like(m.weight[:, 0]) if m.bias is None else m.bias for m in linears])
        if isinstance(scale, Tensor):
            weight, bias = weight * scale[:, None], bias * scale
        return Dense(weight, bias, runtime, gelu)

    def __call__(self, x: Tensor) -> Tensor:
        x = x.to(self._dtype)
        if not self._packed:
            x = F.linear(x, self._weight, self._bias)
            return F.gelu(x) if self._gelu else x
        activation, algorithm = ("gelu", "none") if self._gelu else ("none", "")
        return torch.ops.mkldnn._linear_pointwise(x.contiguous(), self._weight, self._bias, activation, [], algorithm)


def _onednn_takes(precision: str) -> bool:
    if not torch.backends.mkldnn.is_available():
        return False
    return precision == "fp32" or (precision == "bf16" and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def whole_steps(x: Tensor, step: int = _ROW_STEP) -> Tensor:
    """[rows, width], with rows of zeros added up to a multiple of `step`."""
    return F.pad(x, (0, 0, 0, -len(x) % step)) if len(x) % step else x


@dataclass(frozen=True)
class Block:
    qkv: Layer
    out: Layer
    up: Layer
    down: Layer
    attention_norm: Layer
    forward_norm: Layer
    heads: int
    norm_first: bool
    # From the attention's input [sequences, length, width] to a bias [sequences, heads, length, length].
    bias: Layer | None = None

    def __call__(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """[tokens, width] -> [tokens, width]."""
        if self.norm_first:
            x = x + self.out(self._attend(self.attention_norm(x), lengths))
            return x + self.down(self.up(self.forward_norm(x)))
        x = self.attention_norm(x + self.out(self._attend(x, lengths)))
        return self.forward_norm(x + self.down(self.up(x)))

    def _attend(self, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """Neighbouring sequences of equal length attend as one batch."""
        qkv = self.qkv(x)
        groups = [(length, len(list(same))) for length, same in itertools.groupby(lengths)]
        sizes = [*(length * count for length, count in groups), len(x) - sum(lengths)]
        outputs = []
        for (length, count), part, inputs in zip(groups, qkv.split(sizes), x.split(sizes)):
            q, k, v = part.view(count, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
            bias = self.bias(inputs.view(count, length, -1)).to(q.dtype) if self.bias else None
            outputs.append(_attention(q, k, v, bias).transpose(1, 2).reshape(count * length, -1))
        return torch.cat([*outputs, qkv.new_zeros(sizes[-1], x.shape[1])])


def _attention(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None) -> Tensor:
    """[sequences, heads, length, head width]. In bf16 on a CPU, two plain products beat the fused kernel."""
    if q.device.type != "cpu" or q.dtype != torch.bfloat16 or q.shape[2] > _PLAIN_ATTENTION:
        return F.scaled_dot_product_attention(q, k, v, bias)
    # Softmax ignores what all keys share, and without it the scores are small enough for bf16 to hold.
    scores = (q * q.shape[-1] ** -0.5) @ (k - k.mean(2, keepdim=True)).contiguous().mT
    return (scores if bias is None else scores + bias).softmax(-1) @ v.contiguous()


def run(
    blocks: Sequence[Block],
    x: Tensor,
    lengths: Sequence[int],
    layers: Collection[int],
    last_norm: Layer | None = None,
) -> dict[int, Tensor]:
    """The states [tokens, width] at `layers`, where 0 is `x`. Stops at the last that is asked for.

    `last_norm` follows the model's top layer, as it does in the library's `hidden_states`.
    """
    tokens = len(x)
    x = whole_steps(x.float())
    states = {0: x[:tokens]} if 0 in layers else {}
    for number, block in enumerate(blocks[: max(layers)], 1):
        x = block(x, lengths)
        if number in layers:
            states[number] = (last_norm(x) if last_norm and number == len(blocks) else x)[:tokens]
    return states
