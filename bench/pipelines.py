"""What an expert writes before choosing a runtime: the model cut to the stored layers, and well-made batches."""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import numpy as np
import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional as F

from emocause.data.storage.preprocessing import FRAMES, SAMPLE_RATE, PictureSettings
from emocause.data.storage.recipe import Recipe

type Batch = tuple[Tensor, ...]


class Pipeline(Protocol):
    """`varying` names the axes of each input whose size changes from batch to batch."""

    model: nn.Module
    varying: Sequence[Sequence[int]]

    def groups(self, inputs: Sequence[str]) -> list[list[str]]:
        """The inputs in the order and groups in which they are read."""

    def batches(self, group: Sequence[str]) -> Iterator[Batch]: ...


class _MeanOfTokens(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.encoder = transformers.AutoModel.from_pretrained(recipe.encoder, add_pooling_layer=False)

    def forward(self, ids: Tensor, mask: Tensor) -> Tensor:
        hidden = self.encoder(input_ids=ids, attention_mask=mask).last_hidden_state.float()
        return (hidden * mask[..., None]).sum(1) / mask.sum(1, keepdim=True)


class Text:
    """Sorted by length, so that little is padding."""

    varying: Sequence[Sequence[int]] = ((0, 1), (0, 1))

    def __init__(self, recipe: Recipe, on_gpu: bool) -> None:
        self.model: nn.Module = _MeanOfTokens(recipe).eval()
        self.tokenizer, self._size = transformers.AutoTokenizer.from_pretrained(recipe.encoder), 512 if on_gpu else 48

    def groups(self, inputs: Sequence[str]) -> list[list[str]]:
        lengths = map(len, self.tokenizer(list(inputs))["input_ids"])
        return _in_groups([text for _, text in sorted(zip(lengths, inputs))], self._size)

    def batches(self, group: Sequence[str]) -> Iterator[Batch]:
        tokens = self.tokenizer(list(group), padding=True, return_tensors="pt")
        yield tokens["input_ids"], tokens["attention_mask"]


class _WhisperAtAnyLength(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        self.encoder, self._layers = transformers.AutoModel.from_pretrained(recipe.encoder).encoder, recipe.layers

    def forward(self, spectrogram: Tensor) -> Tensor:
        x = F.gelu(self.encoder.conv2(F.gelu(self.encoder.conv1(spectrogram)))).transpose(1, 2)
        x = x + self.encoder.embed_positions.weight[: x.shape[1]]
        means = []
        for number, layer in enumerate(self.encoder.layers[: max(self._layers)], 1):
            x = layer(x, None)
            if number in self._layers:
                means.append(F.layer_norm(x.float(), (self.encoder.config.d_model,)).mean(1))
        return torch.stack(means, 1)


class Audio:
    """On a CPU, each clip alone at its own length. On a GPU, batches that are padded to 30 s."""

    varying: Sequence[Sequence[int]] = ((2,),)

    def __init__(self, recipe: Recipe, on_gpu: bool) -> None:
        self.model: nn.Module = _WhisperAtAnyLength(recipe).eval()
        self._extractor, self._on_gpu = transformers.AutoFeatureExtractor.from_pretrained(recipe.encoder), on_gpu

    def groups(self, inputs: Sequence[str]) -> list[list[str]]:
        return _in_groups(inputs, 16 if self._on_gpu else 1)

    def batches(self, group: Sequence[str]) -> Iterator[Batch]:
        import decord

        waves = [decord.AudioReader(path, sample_rate=SAMPLE_RATE, mono=True)[:].asnumpy()[0] for path in group]
        padding = "max_length" if self._on_gpu else "do_not_pad"
        yield (self._extractor(waves, sampling_rate=SAMPLE_RATE, padding=padding, return_tensors="pt").input_features,)


class _ClassToken(nn.Module):
    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        settings = recipe.settings(PictureSettings)
        self.encoder = transformers.AutoModel.from_pretrained(recipe.encoder)
        self.mean, self.std = (nn.Buffer(255 * torch.tensor(values)) for values in (settings.mean, settings.std))

    def forward(self, pictures: Tensor) -> Tensor:
        return self.encoder(((pictures - self.mean) / self.std).permute(0, 3, 1, 2)).pooler_output.float()


class Video:
    """decord scales as it decodes. A CPU takes four frames at a time, which stay in its cache."""

    varying: Sequence[Sequence[int]] = ((),)

    def __init__(self, recipe: Recipe, on_gpu: bool) -> None:
        self.model: nn.Module = _ClassToken(recipe).eval()
        self._clips, self._pictures = (8, 8 * FRAMES) if on_gpu else (1, 4)

    def groups(self, inputs: Sequence[str]) -> list[list[str]]:
        return _in_groups(inputs, self._clips)

    def batches(self, group: Sequence[str]) -> Iterator[Batch]:
        import decord

        clips = []
        for path in group:
            reader = decord.VideoReader(path, width=456, height=256, num_threads=1)
            chosen = ((np.arange(FRAMES) + 0.5) * len(reader) / FRAMES).astype(int)
            clips.append(reader.get_batch(chosen).asnumpy()[:, 16:240, 116:340])
        yield from ((some,) for some in torch.from_numpy(np.concatenate(clips)).split(self._pictures))


def _in_groups(inputs: Sequence[str], size: int) -> list[list[str]]:
    return [list(group) for group in itertools.batched(inputs, size)]


PIPELINES: dict[str, Any] = {"text": Text, "audio": Audio, "video": Video}
