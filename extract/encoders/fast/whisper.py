"""Whisper's encoder (Radford et al., 2022) on a clip's own length. The library pads every clip to 30 s."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from emocause.extract.encoders.fast.blocks import Block, Dense, run
from emocause.extract.encoders.fast.convolution import Convolution
from emocause.runtime.devices import Runtime


class Whisper:
    def __init__(self, model: Any, extractor: Any, runtime: Runtime) -> None:
        self._device, self._hop = runtime.device, extractor.hop_length
        self._window = torch.hann_window(extractor.n_fft, device=runtime.device)
        self._mel_filters = torch.from_numpy(extractor.mel_filters).to(runtime.device, torch.float32)
        self._convolutions = [Convolution(conv, runtime, gelu=True) for conv in (model.conv1, model.conv2)]
        self._positions, self._last_norm = model.embed_positions.weight, model.layer_norm
        self._blocks = [
            Block(
                Dense.of([layer.self_attn.q_proj, layer.self_attn.k_proj, layer.self_attn.v_proj], runtime),
                Dense.of([layer.self_attn.out_proj], runtime),
                Dense.of([layer.fc1], runtime, gelu=True),
                Dense.of([layer.fc2], runtime),
                layer.self_attn_layer_norm,
                layer.final_layer_norm,
                layer.self_attn.num_heads,
                norm_first=True,
            )
            for layer in model.layers
        ]

    @staticmethod
    def fits(config: Any) -> bool:
        return config.model_type == "whisper" and config.activation_function == "gelu"

    def _embed(self, wave: np.ndarray) -> Tensor:
        """[samples] -> [samples / 320, width], through Whisper's log-mel spectrogram."""
        samples = torch.from_numpy(wave).to(self._device)
        spectrum = torch.stft(samples, len(self._window), self._hop, window=self._window, return_complex=True).T[:-1]
        x = ((spectrum.real**2 + spectrum.imag**2) @ self._mel_filters).clamp(min=1e-10).log10()
        x = (torch.maximum(x, x.max() - 8) + 4) / 4
        for convolution in self._convolutions:
            x = convolution(x)
        return x + self._positions[: len(x)]

    def __call__(self, waves: Sequence[np.ndarray], layers: Collection[int]) -> tuple[dict[int, Tensor], list[int]]:
        """The states [frames, width] by layer, the clips end to end, and each clip's number of frames."""
        embedded = [self._embed(wave) for wave in waves]
        lengths = [len(x) for x in embedded]
        return run(self._blocks, torch.cat(embedded), lengths, layers, self._last_norm), lengths
