"""Real architectures at toy sizes, with seeded random weights, saved as local checkpoints."""

import timm
import torch
import transformers as hf
from timm.models._hub import save_for_hf

SIZES = {"hidden_size": 32, "num_hidden_layers": 4, "num_attention_heads": 2, "intermediate_size": 64}
WAVE = SIZES | {"conv_dim": (16,) * 7, "num_conv_pos_embeddings": 16, "num_conv_pos_embedding_groups": 4}
LARGE_WAVE = WAVE | {"do_stable_layer_norm": True, "feat_extract_norm": "layer", "conv_bias": True}
T5 = {"d_model": 32, "d_kv": 16, "d_ff": 64, "num_layers": 4, "num_decoder_layers": 1, "num_heads": 2}


def _roberta_tokenizer():
    return hf.AutoTokenizer.from_pretrained("FacebookAI/roberta-base")


def _pictures():
    return hf.BitImageProcessor(size={"shortest_edge": 64}, crop_size={"height": 56, "width": 56})


def _whisper():
    layers = {"encoder_layers": 4, "decoder_layers": 1, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    return hf.WhisperConfig(d_model=32, encoder_ffn_dim=64, decoder_ffn_dim=8, **layers), hf.WhisperFeatureExtractor()


KINDS = {
    "roberta": lambda: (hf.RobertaConfig(**SIZES, max_position_embeddings=514), _roberta_tokenizer()),
    "deberta": lambda: (hf.DebertaConfig(**SIZES, relative_attention=True), _roberta_tokenizer()),
    "bert": lambda: (hf.BertConfig(**SIZES), hf.AutoTokenizer.from_pretrained("google-bert/bert-base-uncased")),
    "gpt2": lambda: (hf.GPT2Config(n_embd=32, n_layer=2, n_head=2, vocab_size=50265), _roberta_tokenizer()),
    "whisper": _whisper,
    "wavlm": lambda: (hf.WavLMConfig(**WAVE), hf.Wav2Vec2FeatureExtractor(do_normalize=False)),
    "hubert": lambda: (hf.HubertConfig(**WAVE), hf.Wav2Vec2FeatureExtractor()),
    "wav2vec2-large": lambda: (hf.Wav2Vec2Config(**LARGE_WAVE), hf.Wav2Vec2FeatureExtractor()),
    "data2vec": lambda: (hf.Data2VecAudioConfig(**WAVE), hf.Wav2Vec2FeatureExtractor()),
    "dinov2": lambda: (hf.Dinov2Config(**SIZES, image_size=70, patch_size=14), _pictures()),
    "vit-mae": lambda: (hf.ViTMAEConfig(**SIZES, image_size=56, patch_size=14), _pictures()),
    "naflex": lambda: (hf.Siglip2VisionConfig(**SIZES), hf.Siglip2ImageProcessor()),
    "t5": lambda: (hf.T5Config(**T5, vocab_size=50265), _roberta_tokenizer()),
    "byt5": lambda: (hf.T5Config(**T5, vocab_size=384), hf.ByT5Tokenizer()),
    "xlnet": lambda: (
        hf.XLNetConfig(vocab_size=50265, d_model=32, n_layer=4, n_head=2, d_inner=64),
        _roberta_tokenizer(),
    ),
    "vit": lambda: (hf.ViTConfig(**SIZES, image_size=56, patch_size=14), _pictures()),
}


class TinyModels:
    def __init__(self, folder):
        self._folder = folder

    def __call__(self, kind):
        folder = self._folder / kind
        if not folder.exists():
            torch.manual_seed(0)
            if kind == "mvitv2":  # the paper's model, at full size
                save_for_hf(_varied(timm.create_model("mvitv2_small.fb_in1k"), 0.02), folder, safe_serialization=True)
            else:
                config, processor = KINDS[kind]()
                _varied(hf.AutoModel.from_config(config), 0.1).save_pretrained(folder)
                processor.save_pretrained(folder)
        return folder


def _varied(model, spread):
    """Biases start at 0 and gains at 1, which would hide a forward pass that forgot one."""
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += spread * torch.randn_like(parameter)
    return model
