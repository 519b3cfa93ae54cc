"""Whisper's encoder (Radford et al., 2022) on a clip's own length. The library pads every clip to 30 s."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emocause.extract.encoders.fast.blocks import Block, States, linear, run
from emocause.extract.encoders.fast.layers import Convolution, exact, layer_norm
from emocause.extract.pretrained.weights import Unrecognised, Weights
from emocause.runtime.devices import Runtime

EPS = 1e-5
_GAP = 4  # spectrogram frames between two clips: room for the padding of both, so that neither sees the other


class Whisper:
    def __init__(
        self, weights: Weights, config: Mapping[str, Any], processor: Mapping[str, Any], runtime: Runtime, depth: int
    ) -> None:
        if config["model_type"] != "whisper" or config["activation_function"] != "gelu" or processor.get("dither"):
            raise Unrecognised(config["model_type"])
        weights = weights.beside("conv1.weight")
        self._runtime, self._hop = runtime, processor["hop_length"]
        self._window = torch.hann_window(processor["n_fft"], device=runtime.device)
        filters = _mel_filters(processor["feature_size"], processor["n_fft"], processor["sampling_rate"])
        self._mel_filters = exact(torch.from_numpy(filters), runtime)
        self._first = Convolution(weights.under("conv1"), stride=1, padding=1, runtime=runtime, gelu=True)
        self._second = Convolution(weights.under("conv2"), stride=2, padding=1, runtime=runtime, gelu=True)
        self._positions = exact(weights["embed_positions.weight"], runtime)
        is_top = depth == config["encoder_layers"]
        self._last_norm = layer_norm(weights.under("layer_norm"), EPS, runtime) if is_top else None
        heads = config["encoder_attention_heads"]
        self._blocks = [block_of(weights.under(f"layers.{number}"), heads, runtime) for number in range(depth)]

    def __call__(self, waves: Sequence[np.ndarray], layers: Collection[int]) -> tuple[States, list[int]]:
        """The states, and each clip's number of frames. All the clips pass each step at once, with gaps between."""
        frames = np.array([len(wave) // self._hop for wave in waves])
        slots = frames + frames % 2 + _GAP
        starts = slots.cumsum() - slots
        clip = np.repeat(np.arange(len(waves)), slots)
        place = np.arange(slots.sum()) - starts[clip]
        inside = place < frames[clip]
        kept = np.flatnonzero(inside[::2])  # the second convolution halves the frames
        is_inside = self._tensor(inside)[:, None]
        x = self._log_mel(self._laid_out(waves, slots), self._tensor(clip), is_inside)
        x = self._second(self._first(x) * is_inside)
        x = x[self._tensor(kept)] + self._positions[self._tensor(place[::2][kept] // 2)]
        lengths = ((frames + 1) // 2).tolist()
        return run(self._blocks, x, lengths, layers, self._runtime, self._last_norm), lengths

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self._runtime.device)

    def _laid_out(self, waves: Sequence[np.ndarray], slots: np.ndarray) -> Tensor:
        """Each clip, mirrored at its ends as a centred spectrogram has it, at the start of its slot."""
        size = len(self._window)
        samples = np.zeros((slots.sum() - 1) * self._hop + size, np.float32)
        for wave, start in zip(waves, (slots.cumsum() - slots) * self._hop):
            samples[start : start + len(wave) + size] = np.pad(wave, size // 2, "reflect")
        return self._tensor(samples)

    def _log_mel(self, samples: Tensor, clip: Tensor, inside: Tensor) -> Tensor:
        """[frames, mels], floored 80 dB below each clip's own peak, and zero in the gaps."""
        spectrum = torch.fft.rfft(samples.unfold(0, len(self._window), self._hop) * self._window)
        x = ((spectrum.real**2 + spectrum.imag**2) @ self._mel_filters).clamp(min=1e-10).log10()
        loudest = x.masked_fill(~inside, -torch.inf).amax(1)
        peaks = torch.full_like(loudest, -torch.inf).scatter_reduce(0, clip, loudest, "amax")
        return (torch.maximum(x, peaks[clip, None] - 8) + 4) / 4 * inside


def block_of(layer: Weights, heads: int, runtime: Runtime) -> Block:
    return Block(
        linear([layer.under(f"self_attn.{part}_proj") for part in "qkv"], runtime),
        linear([layer.under("self_attn.out_proj")], runtime),
        linear([layer.under("fc1")], runtime, gelu=True),
        linear([layer.under("fc2")], runtime),
        layer_norm(layer.under("self_attn_layer_norm"), EPS, runtime),
        layer_norm(layer.under("final_layer_norm"), EPS, runtime),
        heads,
        norm_first=True,
    )


def _mel_filters(count: int, window: int, sample_rate: int) -> np.ndarray:
    """[frequencies, count]: triangles of equal area up to 8 kHz, on Slaney's scale (logarithmic from 1 kHz)."""
    step = np.log(6.4) / 27
    mels = np.linspace(0, 15 + np.log(8) / step, count + 2)
    corners = np.where(mels < 15, mels * 200 / 3, 1000 * np.exp((mels - 15) * step))
    low, middle, high = corners[:-2], corners[1:-1], corners[2:]
    hertz = np.fft.rfftfreq(window, 1 / sample_rate)[:, None]
    triangles = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle))
    return triangles.clip(min=0) * 2 / (high - low)
