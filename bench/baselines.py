"""The loops that people write: the model's own processor, one utterance a pass, all threads.

Each function loads its model and returns the work to time.
"""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
import transformers
from PIL import Image

from emocause.data.storage.preprocessing import FRAMES, SAMPLE_RATE
from emocause.data.storage.recipe import Recipe
from emocause.runtime.devices import Runtime

type Loop = Callable[[Sequence[str]], object]


def _loop(one: Callable[[str], torch.Tensor], runtime: Runtime) -> Loop:
    def run(inputs: Sequence[str]) -> object:
        with torch.no_grad(), runtime.autocast():
            return [one(given).float().cpu().numpy() for given in inputs]

    return run


def _pooled(output: transformers.utils.ModelOutput, recipe: Recipe) -> torch.Tensor:
    return torch.stack([output.hidden_states[layer][0].mean(0) for layer in recipe.layers])


def text(recipe: Recipe, runtime: Runtime) -> Loop:
    tokenizer = transformers.AutoTokenizer.from_pretrained(recipe.encoder)
    model = transformers.AutoModel.from_pretrained(recipe.encoder).to(runtime.device)

    def one(line: str) -> torch.Tensor:
        return _pooled(
            model(**tokenizer(line, return_tensors="pt").to(runtime.device), output_hidden_states=True), recipe
        )

    return _loop(one, runtime)


def sentences(recipe: Recipe, runtime: Runtime) -> Loop:
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(recipe.encoder, device=str(runtime.device))
    return lambda lines: model.encode(list(lines))


def audio(recipe: Recipe, runtime: Runtime) -> Loop:
    import decord

    extractor = transformers.AutoFeatureExtractor.from_pretrained(recipe.encoder)
    model = transformers.AutoModel.from_pretrained(recipe.encoder).to(runtime.device)
    encoder = model.encoder if model.config.is_encoder_decoder else model

    def one(path: str) -> torch.Tensor:
        samples = decord.AudioReader(path, sample_rate=SAMPLE_RATE, mono=True)[:].asnumpy()[0]
        with torch.autocast("cpu", enabled=False):  # Whisper's extractor fails under it
            inputs = extractor(samples, sampling_rate=SAMPLE_RATE, return_tensors="pt").to(runtime.device)
        return _pooled(encoder(**inputs, output_hidden_states=True), recipe)

    return _loop(one, runtime)


def _pictures(path: str) -> list[Image.Image]:
    import decord

    reader = decord.VideoReader(path)
    frames = reader.get_batch(np.linspace(0, len(reader) - 1, FRAMES).astype(int)).asnumpy()
    return [Image.fromarray(frame) for frame in frames]


def video(recipe: Recipe, runtime: Runtime) -> Loop:
    if Path(recipe.encoder).is_dir():
        import timm

        model = (
            timm.create_model(f"local-dir:{recipe.encoder}", pretrained=True, num_classes=0).eval().to(runtime.device)
        )
        transform = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
        return _loop(
            lambda path: model(torch.stack([transform(p) for p in _pictures(path)]).to(runtime.device)), runtime
        )
    processor = transformers.AutoImageProcessor.from_pretrained(recipe.encoder)
    model = transformers.AutoModel.from_pretrained(recipe.encoder).to(runtime.device)
    return _loop(
        lambda path: model(**processor(_pictures(path), return_tensors="pt").to(runtime.device)).pooler_output, runtime
    )


def decoding(paths: Sequence[str]) -> object:
    return [picture.resize((455, 256), Image.Resampling.BICUBIC).size for path in paths for picture in _pictures(path)]
