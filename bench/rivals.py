"""An expert's pipeline on each runtime, set up as that runtime's documentation advises for throughput.

Each function prepares the model, and returns the work to time: inputs to the outputs of their batches.
"""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.utils.data import DataLoader

from bench.pipelines import Batch, Pipeline
from emocause.runtime.devices import Runtime, cores

type Work = Callable[[Sequence[str]], list[np.ndarray]]


def _batches(pipeline: Pipeline, inputs: Sequence[str]) -> Iterator[Batch]:
    for group in pipeline.groups(inputs):
        yield from pipeline.batches(group)


def _through(model: Callable[..., torch.Tensor], batch: Batch, runtime: Runtime) -> np.ndarray:
    with torch.no_grad(), runtime.autocast():
        return model(*(part.to(runtime.device, non_blocking=True) for part in batch)).cpu().numpy()


def eager(pipeline: Pipeline, example: Batch, runtime: Runtime) -> Work:
    return lambda inputs: [_through(pipeline.model, batch, runtime) for batch in _batches(pipeline, inputs)]


def compiled(pipeline: Pipeline, example: Batch, runtime: Runtime) -> Work:
    """With frozen weights, which lets Inductor pack them for oneDNN."""
    model = torch.compile(pipeline.model, dynamic=any(pipeline.varying), options={"freezing": True})
    return lambda inputs: [_through(model, batch, runtime) for batch in _batches(pipeline, inputs)]


def _exported(pipeline: Pipeline, example: Batch) -> torch.export.ExportedProgram:
    shapes = tuple(dict.fromkeys(axes, torch.export.Dim.DYNAMIC) for axes in pipeline.varying)
    with torch.no_grad():
        return torch.export.export(pipeline.model, example, dynamic_shapes=shapes)


def openvino(pipeline: Pipeline, example: Batch, runtime: Runtime) -> Work:
    """The throughput hint, with an asynchronous queue, in the device's own default precision."""
    import openvino as ov

    converted = ov.convert_model(_exported(pipeline, example))
    precision = {"bf16": "bf16", "fp32": "f32"}[runtime.precision]
    hints = {"PERFORMANCE_HINT": "THROUGHPUT", "INFERENCE_PRECISION_HINT": precision}
    queue = ov.AsyncInferQueue(ov.compile_model(converted, "CPU", hints))

    def work(inputs: Sequence[str]) -> list[np.ndarray]:
        outputs: dict[int, np.ndarray] = {}
        queue.set_callback(lambda request, at: outputs.update({at: request.get_output_tensor().data.copy()}))
        for at, batch in enumerate(_batches(pipeline, inputs)):
            queue.start_async([part.numpy() for part in batch], at)
        queue.wait_all()
        return [outputs[at] for at in range(len(outputs))]

    return work


def onnx_runtime(pipeline: Pipeline, example: Batch, runtime: Runtime) -> Work:
    """Every graph optimisation, and a batch on each core. Its CPU provider has no bf16."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        torch.onnx.export(_exported(pipeline, example), f=path, verbose=False)
        session = onnxruntime.InferenceSession(path, options)
    names = [given.name for given in session.get_inputs()]

    def one(batch: Batch) -> np.ndarray:
        return session.run(None, {name: part.numpy() for name, part in zip(names, batch)})[0]

    return lambda inputs: _on_every_core(one, _batches(pipeline, inputs))


def ctranslate2(pipeline: Any, example: Batch, runtime: Runtime, compute_type: str = "float32") -> Work:
    """Text alone: its Whisper takes only 30 s and gives only the last layer, and it has no image models."""
    import ctranslate2

    with tempfile.TemporaryDirectory() as folder:
        converter = ctranslate2.converters.TransformersConverter(pipeline.tokenizer.name_or_path)
        model = converter.convert(folder, force=True)
        encoder = ctranslate2.Encoder(model, compute_type=compute_type, inter_threads=cores(), intra_threads=1)

    def one(batch: Batch) -> np.ndarray:
        ids, mask = (part.numpy() for part in batch)
        hidden = encoder.forward_batch([row[:length].tolist() for row, length in zip(ids, mask.sum(1))])
        return (np.array(hidden.last_hidden_state) * mask[..., None]).sum(1) / mask.sum(1, keepdims=True)

    return lambda inputs: _on_every_core(one, _batches(pipeline, inputs))


def ctranslate2_int8(pipeline: Pipeline, example: Batch, runtime: Runtime) -> Work:
    return ctranslate2(pipeline, example, runtime, "int8")


def data_loader(pipeline: Pipeline, example: Batch, runtime: Runtime) -> Work:
    """For a GPU: a worker on every other core decodes, and batches arrive in pinned memory."""
    model = pipeline.model.to(runtime.device)

    def work(inputs: Sequence[str]) -> list[np.ndarray]:
        groups: Any = pipeline.groups(inputs)
        loader = DataLoader(
            groups,
            batch_size=None,
            collate_fn=lambda group: list(pipeline.batches(group)),
            num_workers=max(1, cores() - 1),
            pin_memory=runtime.device.type == "cuda",
            multiprocessing_context="fork",
        )
        with runtime.kernels():
            return [_through(model, batch, runtime) for batches in loader for batch in batches]

    return work


def _on_every_core(one: Callable[[Batch], np.ndarray], batches: Iterator[Batch]) -> list[np.ndarray]:
    with ThreadPoolExecutor(cores()) as pool:
        return list(pool.map(one, batches))


RUNTIMES = {
    "PyTorch": eager,
    "OpenVINO": openvino,
    "ONNX Runtime": onnx_runtime,
    "torch.compile": compiled,
    "CTranslate2": ctranslate2,
    "CTranslate2, int8": ctranslate2_int8,
    "DataLoader": data_loader,
}
