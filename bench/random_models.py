"""Models at their real sizes with seeded random weights, which take as long as trained ones and need no download."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

_DINOV2_PICTURES = {"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224}}


def random_checkpoint(kind: str, folder: Path, lines: Sequence[str] = ()) -> Path:
    """The tokenizer of a text model learns its words from `lines`."""
    import timm
    import torch
    import transformers as hf
    from timm.models._hub import save_for_hf

    folder = folder / kind
    if not folder.exists():
        torch.manual_seed(0)
        if kind == "mvitv2":
            save_for_hf(timm.create_model("mvitv2_small.fb_in1k"), str(folder), safe_serialization=True)
        else:
            config, processor = _parts(kind, lines)
            hf.AutoModel.from_config(config).save_pretrained(folder)
            processor.save_pretrained(folder)
    return folder


def _parts(kind: str, lines: Sequence[str]) -> tuple[Any, Any]:
    import transformers as hf

    if kind == "roberta":
        return hf.RobertaConfig(max_position_embeddings=514), _tokenizer(lines)
    if kind == "gpt2":
        return hf.GPT2Config(n_layer=2), _tokenizer(lines)
    if kind == "wavlm":
        return hf.WavLMConfig(), hf.Wav2Vec2FeatureExtractor(do_normalize=False)
    if kind == "whisper":
        encoder = {"encoder_layers": 12, "encoder_attention_heads": 12, "encoder_ffn_dim": 3072}
        return hf.WhisperConfig(d_model=768, decoder_layers=1, **encoder), hf.WhisperFeatureExtractor()
    config = hf.Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518, patch_size=14)
    return config, hf.BitImageProcessor(**_DINOV2_PICTURES)


def _tokenizer(lines: Sequence[str]) -> Any:
    """Like RoBERTa's."""
    import tokenizers
    import transformers as hf

    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    learned = tokenizers.ByteLevelBPETokenizer()
    learned.train_from_iterator(lines, min_frequency=1, show_progress=False, special_tokens=list(special.values()))
    tokenizer = tokenizers.Tokenizer.from_str(learned.to_str())
    tokenizer.post_processor = tokenizers.processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, model_input_names=["input_ids", "attention_mask"], **special
    )
