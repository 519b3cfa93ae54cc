"""Whether a device gives the CPU's results. Apple's has lacked operators, and has got some wrong without an error."""

import copy
from functools import cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F


@cache
def agrees_with_cpu(device: torch.device) -> bool:
    with torch.random.fork_rng(devices=[]), torch.inference_mode(False), torch.enable_grad():
        torch.manual_seed(0)
        probe, x = _Probe(), torch.randn(4, 24, 32)
        expected = _results(copy.deepcopy(probe), x)
        try:
            found = _results(probe.to(device), x.to(device))
        except RuntimeError, TypeError:  # NotImplementedError is a RuntimeError
            return False
    return all(torch.allclose(ours.cpu(), theirs, rtol=1e-3, atol=1e-3) for ours, theirs in zip(found, expected))


class _Probe(nn.Module):
    """The kinds of operation that the encoders and the stages are made of."""

    def __init__(self) -> None:
        super().__init__()
        self.dense = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 32), nn.GELU())
        self.convolution = nn.Conv1d(32, 32, 3, padding=1, groups=4)
        self.lstm = nn.LSTM(32, 32, batch_first=True)

    def forward(self, x: Tensor) -> list[Tensor]:
        x = self.lstm(self.convolution(self.dense(x).mT).mT)[0]
        heads = x.unflatten(2, (2, 16)).transpose(1, 2)
        seen = torch.arange(24, device=x.device)[None] < 20
        rows = F.scaled_dot_product_attention(heads, heads, heads, seen).transpose(1, 2).reshape(-1, 32)
        owner = torch.arange(len(rows), device=x.device) % 5
        pooled = rows.new_zeros(5, 32).index_add(0, owner, rows)
        peaks = rows.new_zeros(5).scatter_reduce(0, owner, rows[:, 0], "amax")
        power = torch.fft.rfft(x.flatten().unfold(0, 400, 160)).real ** 2
        return [pooled, peaks, power, pooled.log_softmax(1).cumsum(1).topk(4).values, rows[owner == 1]]


def _results(probe: _Probe, x: Tensor) -> list[Tensor]:
    """Outputs, and gradients after which a step is taken."""
    outputs = probe(x)
    outputs[0].square().sum().backward()
    gradients = [parameter.grad for parameter in probe.parameters() if parameter.grad is not None]
    torch.optim.AdamW(probe.parameters(), fused=True).step()
    return [*outputs, *gradients]
