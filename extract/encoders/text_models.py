"""Token ids to hidden states, for any text model: BERT's family unpadded, the others through their library."""

from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.extract.encoders.fast.blocks import Block, Dense, run
from emocause.runtime.devices import Runtime


class Bert:
    """The layers above `tuned_from` use the model's own modules, with dropout, so that they can be trained."""

    def __init__(self, model: Any, runtime: Runtime, top: int, tuned_from: int | None = None) -> None:
        self._embeddings, self._runtime = model.embeddings, runtime
        self._first_position = 0 if model.config.model_type == "bert" else model.config.pad_token_id + 1
        heads = model.config.num_attention_heads
        self._blocks = [
            self._block(layer, heads, frozen=tuned_from is None or at < tuned_from)
            for at, layer in enumerate(model.encoder.layer[:top])
        ]

    @staticmethod
    def fits(config: Any) -> bool:
        absolute = getattr(config, "position_embedding_type", "absolute") == "absolute"
        family = config.model_type in ("bert", "roberta", "xlm-roberta")
        return family and absolute and config.hidden_act == "gelu" and not config.is_decoder

    def _block(self, layer: Any, heads: int, frozen: bool) -> Block:
        attention, runtime = layer.attention, self._runtime
        qkv = [attention.self.query, attention.self.key, attention.self.value]
        out, up, down = attention.output.dense, layer.intermediate.dense, layer.output.dense
        norms = attention.output.LayerNorm, layer.output.LayerNorm
        if frozen:
            dense = Dense.of(qkv, runtime), Dense.of([out], runtime), Dense.of([up], runtime, gelu=True)
            return Block(*dense, Dense.of([down], runtime), *norms, heads, norm_first=False)

        def tuned(linears: Sequence[nn.Linear], x: Tensor) -> Tensor:
            x = x.to(runtime.dtype)
            outputs = [F.linear(x, m.weight.to(x.dtype), m.bias.to(x.dtype)) for m in linears]
            return torch.cat(outputs, -1) if len(outputs) > 1 else outputs[0]

        return Block(
            lambda x: tuned(qkv, x),
            lambda x: attention.output.dropout(tuned([out], x)),
            lambda x: F.gelu(tuned([up], x)),
            lambda x: layer.output.dropout(tuned([down], x)),
            *norms,
            heads,
            norm_first=False,
        )

    def __call__(self, sequences: Sequence[Sequence[int]], layers: Collection[int]) -> dict[int, Tensor]:
        """[tokens, width] for each layer, the sequences end to end."""
        device = self._runtime.device
        ids = torch.tensor([[token for sequence in sequences for token in sequence]], device=device)
        positions = torch.tensor([[at for sequence in sequences for at in range(len(sequence))]], device=device)
        x = self._embeddings(
            input_ids=ids, position_ids=positions + self._first_position, token_type_ids=torch.zeros_like(ids)
        )
        return run(self._blocks, x[0], [len(sequence) for sequence in sequences], layers)


class Padded:
    def __init__(self, model: Any, runtime: Runtime) -> None:
        # The library's DeBERTa overflows its own mask value under autocast.
        self._model, self._runtime = (
            model,
            Runtime(runtime.device, "fp32") if model.config.model_type == "deberta" else runtime,
        )

    def __call__(self, sequences: Sequence[Sequence[int]], layers: Collection[int]) -> dict[int, Tensor]:
        padding = getattr(self._model.config, "pad_token_id", None) or 0
        ids = nn.utils.rnn.pad_sequence([torch.tensor(s) for s in sequences], True, padding).to(self._runtime.device)
        mask = (torch.arange(ids.shape[1]) < torch.tensor([len(s) for s in sequences])[:, None]).to(ids.device)
        with self._runtime.autocast():
            hidden = self._model(input_ids=ids, attention_mask=mask.long(), output_hidden_states=True).hidden_states
        return {layer: hidden[layer][mask].float() for layer in layers}
