"""wav2vec 2.0 (Baevski et al., 2020), HuBERT and WavLM (Chen et al., 2022).

Their first layer may normalise over time, so each clip passes the convolutions alone. The transformer
then takes the whole batch, end to end.
"""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from emocause.extract.encoders.fast.blocks import Block, Dense, run, whole_steps
from emocause.extract.encoders.fast.convolution import Convolution
from emocause.runtime.devices import Runtime

_MAX_FRAMES = 1500  # 30 s
_STRETCH = 100  # frames that pass the convolutions at once; more would not stay in the cache


class Wav2Vec:
    def __init__(self, model: Any, extractor: Any, runtime: Runtime) -> None:
        config, encoder = model.config, model.encoder
        self._runtime, self._normalise = runtime, extractor.do_normalize
        self._first, *later = model.feature_extractor.conv_layers
        self._norms = [getattr(layer, "layer_norm", None) for layer in later]
        self._convolutions = [Convolution(m.conv, runtime, gelu=norm is None) for m, norm in zip(later, self._norms)]
        self._stride, self._reach = 1, 1  # of one output frame, in frames of the first layer
        for size, stride in zip(config.conv_kernel[1:], config.conv_stride[1:]):
            self._stride, self._reach = self._stride * stride, self._reach + (size - 1) * self._stride
        self._projection_norm = getattr(model.feature_projection, "layer_norm", torch.nn.Identity())
        self._projection = Dense.of([model.feature_projection.projection], runtime)
        position = encoder.pos_conv_embed.conv
        self._position = partial(
            F.conv1d,
            weight=position.weight.detach().to(runtime.dtype),
            bias=position.bias.detach().to(runtime.dtype),
            padding=position.padding,
            groups=position.groups,
        )
        self._norm, self._norm_first = encoder.layer_norm, config.do_stable_layer_norm
        self._distances = None
        if config.model_type == "wavlm":
            self._distances = encoder.layers[0].attention.compute_bias(_MAX_FRAMES, _MAX_FRAMES).contiguous()
        # In bf16, the top layers of wav2vec 2.0 give features that have little to do with those in fp32.
        exact_from = len(encoder.layers) * 3 // 4 if config.model_type == "wav2vec2" else len(encoder.layers)
        by_layer = [
            runtime if at < exact_from else Runtime(runtime.device, "fp32") for at in range(len(encoder.layers))
        ]
        self._blocks = [
            Block(
                Dense.of([layer.attention.q_proj, layer.attention.k_proj, layer.attention.v_proj], runtime),
                Dense.of([layer.attention.out_proj], runtime),
                Dense.of([layer.feed_forward.intermediate_dense], runtime, gelu=True),
                Dense.of([layer.feed_forward.output_dense], runtime),
                layer.layer_norm,
                layer.final_layer_norm,
                config.num_attention_heads,
                self._norm_first,
                None if self._distances is None else partial(_gated_bias, layer.attention, self._distances),
            )
            for layer, runtime in zip(encoder.layers, by_layer)
        ]

    @staticmethod
    def fits(config: Any) -> bool:
        if config.model_type not in ("wav2vec2", "hubert", "wavlm"):
            return False
        extras = ("add_adapter", "adapter_attn_dim", "conv_pos_batch_norm")
        plain = config.hidden_act == config.feat_extract_activation == "gelu" and np.prod(config.conv_stride) == 320
        return plain and not any(getattr(config, name, None) for name in extras)

    def _first_layer(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """Weight and bias, with any norm over time folded in: its statistics follow from the patches' covariance."""
        conv, norm = self._first.conv, self._first.layer_norm
        weight = conv.weight[:, 0]
        if not isinstance(norm, torch.nn.GroupNorm):
            return weight, torch.zeros_like(weight[:, 0]) if conv.bias is None else conv.bias
        exact = patches.double()
        variance = ((weight.double() @ torch.cov(exact.T, correction=0)) * weight).sum(1)
        weight = weight * (norm.weight / (variance + norm.eps).sqrt()).float()[:, None]
        return weight, norm.bias - weight @ exact.mean(0).float()

    def _convolve(self, wave: np.ndarray) -> Tensor:
        """[samples] -> [frames, channels]."""
        if self._normalise:
            wave = (wave - wave.mean()) / np.sqrt(wave.var() + 1e-7)
        conv, first_norm = self._first.conv, self._first.layer_norm
        patches = torch.from_numpy(wave).to(self._runtime.device).unfold(0, conv.kernel_size[0], conv.stride[0])
        weight, bias = self._first_layer(patches)
        step = self._stride * (_STRETCH if self._runtime.device.type == "cpu" else _MAX_FRAMES)
        stretches = []
        for at in range(0, len(patches) - self._reach + 1, step):
            x = F.linear(patches[at : at + step - self._stride + self._reach], weight, bias)
            x = F.gelu((first_norm(x) if isinstance(first_norm, torch.nn.LayerNorm) else x).to(self._runtime.dtype))
            for convolution, norm in zip(self._convolutions, self._norms):
                x = F.gelu(norm(convolution(x).float())) if norm else convolution(x)
            stretches.append(x)
        return torch.cat(stretches).float()

    def _embed(self, wave: np.ndarray) -> Tensor:
        x = self._projection_norm(self._convolve(wave))
        frames = len(x)
        x = self._projection(whole_steps(x))
        x[frames:] = 0  # what the convolution would pad with
        x = x[:frames].float() + F.gelu(self._position(x.T[None])[0].T[:frames])
        return x if self._norm_first else self._norm(x)

    def __call__(self, waves: Sequence[np.ndarray], layers: Collection[int]) -> tuple[dict[int, Tensor], list[int]]:
        embedded = [self._embed(wave) for wave in waves]
        lengths = [len(x) for x in embedded]
        last_norm = self._norm if self._norm_first else None
        return run(self._blocks, torch.cat(embedded), lengths, layers, last_norm), lengths


def _gated_bias(attention: Any, distances: Tensor, x: Tensor) -> Tensor:
    """WavLM's bias for relative position, scaled by a gate on each query."""
    count, length, _ = x.shape
    by_head = x.view(count, length, attention.num_heads, -1)
    gates = attention.gru_rel_pos_linear(by_head).view(count, length, -1, 2, 4).sum(-1).sigmoid().transpose(1, 2)
    gate = gates[..., :1] * (gates[..., 1:] * attention.gru_rel_pos_const - 1) + 2
    return gate * distances[:, :length, :length]
