"""Layers that several systems use, and the precision in which their weights are kept."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Dropout(nn.Module):
    """Dropout whose mask takes eight random bits a value, which on a CPU is several times faster than torch's."""

    def __init__(self, share: float) -> None:
        super().__init__()
        self._cut = round(share * 256)

    def forward(self, x: Tensor) -> Tensor:
        if not self.training or not self._cut:
            return x
        if x.device.type != "cpu":
            return F.dropout(x, self._cut / 256)
        words = torch.empty((x.numel() + 7) // 8, dtype=torch.int64, device=x.device).random_(-(2**63), None)
        kept = words.view(torch.uint8)[: x.numel()].view(x.shape) >= self._cut
        return x * kept.view(torch.uint8).to(x.dtype).mul_(256 / (256 - self._cut))


class BiLSTM(nn.Module):
    """Stacked, with no state passing through padding. Reversing each row is far faster than packed sequences."""

    def __init__(self, width: int, hidden: int, layers: int, dropout: float) -> None:
        super().__init__()
        widths = [width] + [2 * hidden] * (layers - 1)
        self.forwards = nn.ModuleList(nn.LSTM(size, hidden, batch_first=True) for size in widths)
        self.backwards = nn.ModuleList(nn.LSTM(size, hidden, batch_first=True) for size in widths)
        self.dropout = Dropout(dropout)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """[rows, longest, width] -> [rows, longest, 2 * hidden]. Padding comes last in each row."""
        places = torch.arange(mask.numel(), device=x.device).view(mask.shape)
        mirrored = torch.where(mask, 2 * places[:, :1] + mask.sum(1, keepdim=True) - 1 - places, places).flatten()

        def reverse(y: Tensor) -> Tensor:
            return y.flatten(0, 1).index_select(0, mirrored).view(y.shape)

        for depth, (forwards, backwards) in enumerate(zip(self.forwards, self.backwards)):
            x = self.dropout(x) if depth else x
            x = torch.cat([forwards(x)[0], reverse(backwards(reverse(x))[0])], -1)
        return x


class Standardiser(nn.Module):
    """Centres and scales each feature by the training rows. Until it is fitted it changes nothing."""

    mean: Tensor
    gain: Tensor

    def __init__(self, width: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("gain", torch.ones(width))

    def fit(self, values: Tensor) -> None:
        self.mean = values.mean(0)
        spread = (values - self.mean).square_().mean(0).sqrt()
        # The floor keeps a feature that never varied in training from swamping the rest when it does.
        self.gain = 1 / (spread + 0.01 * spread.median() + 1e-3)

    def forward(self, values: Tensor) -> Tensor:
        return torch.addcmul(-self.mean * self.gain, values, self.gain)


def binary_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Summed, so that a batch with no such labels gives 0."""
    return F.binary_cross_entropy_with_logits(logits.float(), targets.float(), reduction="sum")


def halved(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """As they are saved: matrices in half precision, which halves the file."""
    is_matrix = {name: value.ndim > 1 and value.is_floating_point() for name, value in weights.items()}
    return unshared({name: w.half() if is_matrix[name] else w for name, w in weights.items()})


def unshared(weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """As safetensors takes them. It refuses those that share memory, as a layer that is used twice does."""
    seen: set[int] = set()
    apart = {}
    for name, value in weights.items():
        memory = value.untyped_storage().data_ptr()
        apart[name] = (value.clone() if memory in seen else value).detach().cpu().contiguous()
        seen.add(memory)
    return apart
