"""Loading checkpoints through transformers: whole, and without running code from the hub."""

from typing import Any

import torch
import transformers

from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.runtime.errors import InputError, brief
from emocause.runtime.process import is_taken_over

# No feature passes through these.
_UNUSED = ("pooler.", "masked_spec_embed", "mask_token", "num_batches_tracked")
_ENCODER_LOADERS = ("AutoModel", "AutoModelForTextEncoding")


def load_part(loader: str, checkpoint: Checkpoint, purpose: str, **options: Any) -> Any:
    """`loader` names an Auto class of transformers."""
    if is_taken_over():
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
    try:
        return getattr(transformers, loader).from_pretrained(checkpoint.folder, trust_remote_code=False, **options)
    except Exception as error:  # each architecture and weight format raises its own kinds
        raise InputError(
            f"{checkpoint.name} cannot be loaded for {purpose} ({brief(error)}). Choose another model."
        ) from None


def load_pretrained(checkpoint: Checkpoint, purpose: str, loader: str = "AutoModel") -> Any:
    # Left to itself, transformers fetches compiled kernels from the hub as soon as a model on a GPU is trained.
    options = {"dtype": torch.float32, "output_loading_info": True, "use_kernels": False}
    model, report = load_part(loader, checkpoint, purpose, **options)
    encoder_only = loader in _ENCODER_LOADERS
    unused = (*_UNUSED, "decoder.") if encoder_only else _UNUSED
    if missing := sorted(name for name in report["missing_keys"] if not any(part in name for part in unused)):
        raise InputError(
            f"{checkpoint.name} lacks {len(missing)} of the weights that its output passes through "
            f"(first: {missing[0]}). Download it again, or choose another model."
        )
    if encoder_only and model.config.is_encoder_decoder:
        model = model.get_encoder()
    return model.eval().requires_grad_(False)


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    tokenizer = load_part("AutoTokenizer", checkpoint, "text")
    if len(tokenizer) <= len(tokenizer.all_special_ids):  # what transformers builds when the files are missing
        raise InputError(f"{checkpoint.name} has no tokenizer files. Save its tokenizer in the same folder.")
    return tokenizer
