"""BERT (Devlin et al., 2019), RoBERTa and XLM-RoBERTa."""

import itertools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch

from emocause.extract.encoders.fast.blocks import Block, States, linear, run
from emocause.extract.encoders.fast.layers import Layer, Norm, exact, layer_norm
from emocause.extract.lanes import Lanes
from emocause.extract.pretrained.weights import Unrecognised, Weights
from emocause.runtime.devices import Runtime

WORD_EMBEDDINGS = "embeddings.word_embeddings.weight"
LINEARS = {
    "qkv": ("attention.self.query", "attention.self.key", "attention.self.value"),
    "out": ("attention.output.dense",),
    "up": ("intermediate.dense",),
    "down": ("output.dense",),
}
type Replacement = Callable[[int, str, Mapping[str, Weights]], Layer | None]
"""From a layer's number, a key of LINEARS and those linears by name, to what should stand in for them, if anything."""


class Bert:
    """The first `depth` layers. Tuning gives a `replacement` for the linears that it trains.

    One that draws random numbers needs the layers made `in_order`.
    """

    def __init__(
        self,
        weights: Weights,
        config: Mapping[str, Any],
        runtime: Runtime,
        depth: int,
        replacement: Replacement | None = None,
        in_order: bool = True,
    ) -> None:
        absolute = config.get("position_embedding_type", "absolute") == "absolute"
        plain = absolute and config["hidden_act"] == "gelu" and not config.get("is_decoder")
        if config["model_type"] not in ("bert", "roberta", "xlm-roberta") or not plain:
            raise Unrecognised(config["model_type"])
        weights = weights.beside(WORD_EMBEDDINGS)
        self._runtime, self._replacement = runtime, replacement
        self._heads, self._eps = config["num_attention_heads"], config.get("layer_norm_eps", 1e-12)
        self._words = weights[WORD_EMBEDDINGS].to(runtime.device)
        first_position = 0 if config["model_type"] == "bert" else config["pad_token_id"] + 1
        self._positions = exact(weights["embeddings.position_embeddings.weight"][first_position:], runtime)
        self._token_type = exact(weights["embeddings.token_type_embeddings.weight"][0], runtime)
        self._norm = layer_norm(weights.under("embeddings.LayerNorm"), self._eps, runtime)
        self._blocks = self._first_blocks(weights, depth, in_order)
        self.max_tokens = len(self._positions)

    def _first_blocks(self, weights: Weights, depth: int, in_order: bool) -> list[Block]:
        """Turning weights into 8 bits is most of a short run, so threads that are free share it."""
        lanes = Lanes([self._runtime], depth)
        if in_order or self._runtime.precision != "int8" or lanes.count == 1:
            return [self._block(weights, number) for number in range(depth)]
        with lanes:
            blocks = [lanes.submit(self._runtime, self._block, weights, number) for number in range(depth)]
            return [block.result() for block in blocks]

    def _block(self, weights: Weights, number: int) -> Block:
        def dense(role: str) -> Layer:
            names = [f"encoder.layer.{number}.{name}" for name in LINEARS[role]]
            linears = {name: weights.under(name) for name in names}
            replaced = self._replacement(number, role, linears) if self._replacement else None
            return replaced or linear(list(linears.values()), self._runtime, gelu=role == "up")

        def norm(name: str) -> Norm:
            return layer_norm(weights.under(f"encoder.layer.{number}.{name}.LayerNorm"), self._eps, self._runtime)

        linears = dense("qkv"), dense("out"), dense("up"), dense("down")
        return Block(*linears, norm("attention.output"), norm("output"), self._heads, norm_first=False)

    def __call__(self, sequences: Sequence[Sequence[int]], layers: Collection[int]) -> States:
        lengths = [len(sequence) for sequence in sequences]
        starts = np.repeat(np.cumsum(lengths) - lengths, lengths)
        ids_and_places = np.stack([np.fromiter(itertools.chain(*sequences), np.int64), np.arange(len(starts)) - starts])
        ids, places = torch.from_numpy(ids_and_places).to(self._runtime.device)
        x = self._norm(self._words[ids].float() + self._token_type + self._positions[places])
        return run(self._blocks, x, lengths, layers, self._runtime)
