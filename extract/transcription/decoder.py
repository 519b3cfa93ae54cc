"""Whisper's decoder, a token at a time for several windows at once. They share each reading of its weights."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.extract.encoders.fast.blocks import Block, frozen, linear
from emocause.extract.encoders.fast.deferring import output_of
from emocause.extract.encoders.fast.layers import Layer, Norm, exact, layer_norm
from emocause.extract.encoders.fast.whisper import EPS, block_of
from emocause.extract.pretrained.weights import Weights
from emocause.extract.transcription.memory import Memory, memory_of
from emocause.runtime.devices import Runtime


@dataclass(frozen=True)
class _Block:
    """The layers of an encoder's block, for the text, with attention to the sound between its two halves."""

    text: Block
    sound_norm: Norm
    sound_query: Layer
    sound_keys_and_values: Layer
    sound_out: Layer

    def __call__(self, x: Tensor, past: Tensor, memory: Memory, windows: Sequence[int]) -> tuple[Tensor, Tensor]:
        """[windows, width], and the attention to the sound as [windows, heads, frames].

        `past` is [2, windows, heads, tokens, head width]. This token's key and value go into its last place.
        """
        text = self.text
        qkv = text.qkv(text.attention_norm(x)).unflatten(1, (3, text.heads, -1)).transpose(0, 1)
        past[:, :, :, -1] = qkv[1:]
        attended = F.scaled_dot_product_attention(qkv[0, :, :, None].to(past.dtype), *past)
        x, normed = output_of(text.out, attended.flatten(1)).plus_and_normed(x, self.sound_norm)
        attended, attention = memory.attend(self.sound_query(normed).view_as(qkv[0]), windows)
        x, normed = output_of(self.sound_out, attended.flatten(1)).plus_and_normed(x, text.forward_norm)
        return output_of(text.down, normed, before=text.up).plus(x), attention


class Decoder:
    def __init__(
        self, weights: Weights, config: Mapping[str, Any], timing_heads: Sequence[Sequence[int]], runtime: Runtime
    ) -> None:
        """`timing_heads` are the layer and head of those whose attention follows the speech."""
        own = weights.beside("embed_tokens.weight")
        self.runtime, self.timing_heads, self.heads = runtime, timing_heads, config["decoder_attention_heads"]
        self.embeddings = own["embed_tokens.weight"]
        self.positions = exact(own["embed_positions.weight"], runtime)
        layers = [own.under(f"layers.{number}") for number in range(config["decoder_layers"])]
        self.blocks = [_block(layer, self.heads, runtime) for layer in layers]
        self.last_norm = layer_norm(own.under("layer_norm"), EPS, runtime)
        self.to_logits = frozen(
            weights["proj_out.weight"] if "proj_out.weight" in weights else self.embeddings, None, runtime
        )

    def memories(self, states: Sequence[Tensor]) -> list[Memory]:
        """Each block's, of the encoder's [frames, width] for each window."""
        return [memory_of(block.sound_keys_and_values, states, self.heads, self.runtime) for block in self.blocks]


class Decoding:
    """The tokens so far of some of the windows that the memories hold."""

    def __init__(self, decoder: Decoder, memories: Sequence[Memory], windows: Sequence[int]) -> None:
        self._decoder, self._memories, self._length = decoder, memories, 0
        self.windows = list(windows)
        longest, width = decoder.positions.shape
        shape = len(memories), 2, len(windows), decoder.heads, longest, width // decoder.heads
        self._past = decoder.positions.new_empty(shape, dtype=decoder.runtime.dtype)

    @property
    def is_full(self) -> bool:
        return self._length == len(self._decoder.positions)

    def step(self, tokens: Sequence[int]) -> tuple[Tensor, Tensor]:
        """Takes a token for each window. Gives the next one's logits, and [windows, timing heads, frames]."""
        decoder, attentions = self._decoder, []
        x = exact(decoder.embeddings[list(tokens)], decoder.runtime) + decoder.positions[self._length]
        self._length += 1
        for block, past, memory in zip(decoder.blocks, self._filled(), self._memories):
            x, attention = block(x, past, memory, self.windows)
            attentions.append(attention)
        timing = torch.stack([attentions[layer][:, head] for layer, head in decoder.timing_heads], 1)
        return decoder.to_logits(decoder.last_norm(x)).float().cpu(), timing.cpu()

    def keep(self, windows: Sequence[int]) -> None:
        if list(windows) != self.windows:
            kept = self._filled()[:, :, [self.windows.index(window) for window in windows]]
            self.windows = list(windows)
            self._filled().copy_(kept)

    def _filled(self) -> Tensor:
        return self._past[:, :, : len(self.windows), :, : self._length]


def _block(layer: Weights, heads: int, runtime: Runtime) -> _Block:
    sound = layer.under("encoder_attn")
    return _Block(
        block_of(layer, heads, runtime),
        layer_norm(layer.under("encoder_attn_layer_norm"), EPS, runtime),
        linear([sound.under("q_proj")], runtime),
        linear([sound.under(f"{part}_proj") for part in "kv"], runtime),
        linear([sound.under("out_proj")], runtime),
    )
