"""Transformer layers run on sequences laid end to end, with no padding.

BERT, Whisper, wav2vec 2.0 and DINOv2 share this one forward pass. The matrix products run in the runtime's
precision. The residual stream and the norms stay in fp32.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cache

from torch import Tensor

from emocause.extract.encoders.fast.attention import Attention, ByLength, InOneCall
from emocause.extract.encoders.fast.deferring import output_of
from emocause.extract.encoders.fast.layers import Dense, Layer, Norm, side_by_side, whole_steps
from emocause.extract.pretrained.weights import Weights
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError

type States = dict[int, Tensor]
"""By layer, [tokens, width]: the sequences end to end."""


@dataclass(frozen=True)
class Block:
    qkv: Layer
    out: Layer
    up: Layer
    down: Layer
    attention_norm: Norm
    forward_norm: Norm
    heads: int
    norm_first: bool
    bias: Layer | None = None  # of the attention's scores

    def __call__(self, x: Tensor, attention: Attention) -> Tensor:
        """[tokens, width] -> [tokens, width]."""
        given = self.attention_norm(x) if self.norm_first else x
        attended = output_of(self.out, attention(self.qkv(given), self.heads, given, self.bias))
        if self.norm_first:
            x, normed = attended.plus_and_normed(x, self.forward_norm)
            return output_of(self.down, normed, before=self.up).plus(x)
        _, x = attended.plus_and_normed(x, self.attention_norm)
        _, x = output_of(self.down, x, before=self.up).plus_and_normed(x, self.forward_norm)
        return x


def linear(linears: Sequence[Weights], runtime: Runtime, gelu: bool = False) -> Layer:
    """Several of a block's layers side by side."""
    return frozen(*side_by_side(linears), runtime, gelu)


def frozen(weight: Tensor, bias: Tensor | None, runtime: Runtime, gelu: bool = False, picture_tokens: int = 0) -> Layer:
    """`picture_tokens` is given where the rows are pictures, each of a class token and its patches."""
    if runtime.precision != "int8":
        return Dense(weight, bias, runtime, gelu)
    if not has_int8():
        raise InputError("This machine's torch or numba cannot multiply in int8. Choose another --precision.")
    from emocause.extract.encoders.fast.eight_bit import ByteWeights, CentredEightBit, EightBit

    if picture_tokens:
        return CentredEightBit(weight, bias, runtime, gelu, picture_tokens)
    return EightBit(ByteWeights.of(weight, bias), gelu)


def attention_for(lengths: Sequence[int], runtime: Runtime) -> Attention:
    if runtime.device.type != "cpu":
        return InOneCall(lengths, runtime.device)
    if runtime.precision != "int8":
        return ByLength(lengths)
    from emocause.extract.encoders.fast.compiled_attention import CompiledAttention

    return CompiledAttention(lengths, runtime.dtype)


def int8_if_preferred(offered: Runtime) -> Runtime:
    """For a model that is known to stay accurate in it."""
    return replace(offered, precision="int8") if offered.prefers_int8 and has_int8() else offered


@cache
def has_int8() -> bool:
    """It needs private operators of torch's, and a folder where numba can keep what it compiles."""
    try:
        from emocause.extract.encoders.fast.byte_products import is_sound

        return is_sound()
    except ImportError, AttributeError, RuntimeError:
        return False


def run(
    blocks: Sequence[Block],
    x: Tensor,
    lengths: Sequence[int],
    layers: Collection[int],
    runtime: Runtime,
    last_norm: Layer | None = None,
) -> States:
    """The states at `layers`, where 0 is `x`. `last_norm` follows the last block, if that is the model's top."""
    tokens, attention = len(x), attention_for(lengths, runtime)
    x = whole_steps(x.float())
    states = {0: x[:tokens]} if 0 in layers else {}
    for number, block in enumerate(blocks[: max(layers)], 1):
        x = block(x, attention)
        if number in layers:
            states[number] = (last_norm(x) if last_norm and number == len(blocks) else x)[:tokens]
    return states
