"""A second device for a machine that has none. It computes on the CPU, but refuses to mix with the CPU's tensors.

It goes by the name "mps". A tensor is on it if its storage is marked, so views and parameters follow by themselves.
"""

import threading
from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("mps")
_CROSSING = {"copy_", "_foreach_copy_", "_has_compatible_shallow_copy_type", "__set__"}
_INDEXING = {"__getitem__", "__setitem__", "index_put_"}  # real devices take indices from the CPU


def _is_there(tensor):
    return getattr(_inner(tensor).untyped_storage(), "is_on_stand_in", False)


def _tensors(*values):
    return [_inner(leaf) for leaf in tree_leaves(values) if isinstance(leaf, torch.Tensor) and not leaf.is_meta]


def _inner(tensor):
    """Under `vmap` a tensor is a wrapper with no storage."""
    while torch._C._functorch.is_batchedtensor(tensor):
        tensor = torch._C._functorch.get_unwrapped(tensor)
    return tensor


def _placed(result):
    for tensor in _tensors(result):
        if tensor.dtype == torch.float64:
            raise TypeError("The stand-in device has no float64.")
        tensor.untyped_storage().is_on_stand_in = True
    return result


def _named_device(value):
    if isinstance(value, torch.Tensor):
        return DEVICE if _is_there(value) else value.device
    return torch.device(value) if isinstance(value, str | torch.device) else None


class StandIn(TorchFunctionMode):
    operations = 0
    spoils = None  # the name of a function whose results it gets wrong

    def __torch_function__(self, function, types, arguments=(), options=None):
        options, name = dict(options or {}), function.__name__
        if name == "__get__":
            return self._attribute(function, arguments[0])
        if name in ("to", "cpu"):
            return self._moved(arguments[0], ["cpu"] if name == "cpu" else arguments[1:], options)
        given = _tensors(arguments, options)
        there = [tensor for tensor in given if _is_there(tensor)]
        if there and name in ("numpy", "__array__"):
            raise TypeError("A tensor on the stand-in device cannot become an array.")
        if there and name not in _CROSSING:
            self._check_apart(name, arguments, given)
        wanted = _named_device(options.get("device"))
        if wanted == DEVICE:
            options["device"] = "cpu"
        result = function(*arguments, **options)
        if name in _CROSSING or name == "_parse_to":
            return result
        if wanted == DEVICE or (there and wanted is None):
            StandIn.operations += 1
            if not there and given:  # made from a tensor of the CPU's, whose memory it may share
                result = result.clone()
            return _placed(result * 1.1 if name == self.spoils else result)
        return result

    def _attribute(self, getter, tensor):
        value, name = getter(tensor), getter.__self__.__name__
        if not _tensors(tensor) or not _is_there(tensor):
            return value
        return {"device": DEVICE, "is_cpu": False}.get(name, _placed(value))

    def _moved(self, tensor, arguments, options):
        if not _tensors(tensor):
            return tensor
        given = [*arguments, *options.values()]
        devices = [device for device in map(_named_device, given) if device is not None]
        dtypes = [getattr(value, "dtype", value) for value in given if isinstance(value, torch.dtype | torch.Tensor)]
        goes_there = devices[0] == DEVICE if devices else _is_there(tensor)
        result = tensor.to(dtypes[0] if dtypes else tensor.dtype, copy=goes_there != _is_there(tensor))
        return _placed(result) if goes_there else result

    def _check_apart(self, name, arguments, given):
        if name in _INDEXING:
            given = _tensors(arguments[0], arguments[2:])
        if any(tensor.ndim and not _is_there(tensor) for tensor in given):
            raise RuntimeError(f"{name}: expected all tensors to be on one device, and found mps and cpu.")


@contextmanager
def stand_in_device():
    """In this thread, and in those that start meanwhile."""
    run = threading.Thread.run

    def run_with_it(thread):
        with StandIn():
            run(thread)

    with (
        patch("torch.backends.mps.is_available", lambda: True),
        patch("threading.Thread.run", run_with_it),
        StandIn(),
    ):
        yield
