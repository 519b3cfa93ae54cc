"""A local Hugging Face language model, scored by the likelihood of each label."""

import threading
from collections.abc import Sequence
from typing import Any

import jinja2
import torch
from torch import Tensor, nn

from emocause.data.storage.preprocessing import PromptSettings
from emocause.data.storage.units import Unit
from emocause.extract.labellers.prompts import messages, plain_text
from emocause.extract.pretrained.checkpoints import Checkpoint
from emocause.extract.pretrained.library import load_pretrained, load_tokenizer
from emocause.runtime.devices import Runtime
from emocause.runtime.errors import InputError


class Scorer:
    """Encoder-decoder or causal. Labels that are one token long, as most are, share one pass."""

    def __init__(self, checkpoint: Checkpoint, prompt: PromptSettings, runtime: Runtime) -> None:
        self._prompt, self._runtime = prompt, runtime
        self._tokenizer = load_tokenizer(checkpoint)
        self._tokenizing = threading.Lock()
        self._two_part = bool(checkpoint.settings().get("is_encoder_decoder"))
        loader = "AutoModelForSeq2SeqLM" if self._two_part else "AutoModelForCausalLM"
        self.model = load_pretrained(checkpoint, "answering prompts", loader).to(runtime.device)
        if runtime.dtype == torch.bfloat16:  # once, rather than by autocast at every call
            for module in self.model.modules():
                if isinstance(module, nn.Linear):
                    module.weight = nn.Parameter(module.weight.bfloat16(), requires_grad=False)
        for module in self.model.modules():
            if type(getattr(module, "act", None)).__name__ == "NewGELUActivation":
                module.act = nn.GELU("tanh")  # the same function in one pass, not eight
        self._chat = not self._two_part and bool(self._tokenizer.chat_template)
        self._system_role = self._chat and _takes_a_system_message(self._tokenizer)
        space = "" if self._two_part or self._chat else " "
        answers = [self._tokenizer(space + label, add_special_tokens=False)["input_ids"] for label in prompt.labels]
        if any(a is not b and a == b[: len(a)] for a in answers for b in answers):  # "joy" would outscore "joyful"
            answers = [[*answer, self._tokenizer.eos_token_id] for answer in answers]
        self._answers = answers
        stems = {tuple(answer[:-1]) for answer in answers}
        self._stems = sorted(s for s in stems if not any(t != s and t[: len(s)] == s for t in stems))

    def _ids(self, units: Sequence[Unit]) -> list[list[int]]:
        with self._tokenizing:
            if self._chat:
                conversations = [messages(self._prompt, unit, self._system_role) for unit in units]
                return self._tokenizer.apply_chat_template(conversations, add_generation_prompt=True, return_dict=False)
            return self._tokenizer([plain_text(self._prompt, unit) for unit in units])["input_ids"]

    def _padded(self, sequences: Sequence[Sequence[int]], side: str) -> tuple[Tensor, Tensor]:
        tensors = [torch.tensor(sequence) for sequence in sequences]
        ids = nn.utils.rnn.pad_sequence(tensors, True, -1, side).to(self._runtime.device)
        return ids.clamp(min=0), (ids >= 0).long()

    def _next_tokens(self, prompts: Sequence[Sequence[int]], model: Any) -> list[Tensor]:
        """For each stem, logits [prompts, stem + 1, vocabulary]."""
        if self._two_part:
            ids, mask = self._padded(prompts, "right")
            encoded = model.get_encoder()(input_ids=ids, attention_mask=mask)
            starts = (ids.new_tensor([model.config.decoder_start_token_id, *stem]) for stem in self._stems)
            shared = {"encoder_outputs": encoded, "attention_mask": mask, "use_cache": False}
            return [model(decoder_input_ids=start.expand(len(ids), -1), **shared).logits for start in starts]
        logits = []
        for stem in self._stems:
            ids, mask = self._padded([[*prompt, *stem] for prompt in prompts], "left")
            if ids.shape[1] > getattr(model.config, "max_position_embeddings", ids.shape[1]):
                raise InputError(
                    f"A prompt has {ids.shape[1]} tokens, more than the model takes. Choose another model."
                )
            given = {
                "input_ids": ids,
                "attention_mask": mask,
                "position_ids": (mask.cumsum(1) - 1).clamp(min=0),
            }
            logits.append(model(**given, use_cache=False, logits_to_keep=len(stem) + 1).logits)
        return logits

    def __call__(self, units: Sequence[Unit]) -> Tensor:
        """[units, labels]: log probabilities, normalised over the labels."""
        with self._runtime.autocast():
            by_stem = self._next_tokens(self._ids(units), self.model)
        logs = [logits.float().log_softmax(-1) for logits in by_stem]
        scores = []
        for answer in self._answers:
            found = next(x for stem, x in zip(self._stems, logs) if stem[: len(answer) - 1] == tuple(answer[:-1]))
            scores.append(found[:, range(len(answer)), answer].sum(1))
        return torch.stack(scores, 1).log_softmax(1)


def _takes_a_system_message(tokenizer: Any) -> bool:
    """Some chat templates refuse one, and some drop it without a word."""
    chat = [{"role": "system", "content": "the instruction"}, {"role": "user", "content": "a line"}]
    try:
        return "the instruction" in tokenizer.apply_chat_template(chat, tokenize=False)
    except jinja2.TemplateError:
        return False
