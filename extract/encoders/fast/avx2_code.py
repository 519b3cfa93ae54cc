"""Asking LLVM for AVX2's instructions by name. Numba does not find those that multiply integers in plain loops."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
import torch
from llvmlite import ir
from numba.core import cgutils

BYTES, SHORTS, INTS = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))
FLOATS, _FOUR_BYTES = ir.VectorType(ir.FloatType(), 8), ir.VectorType(ir.IntType(32), 1)
ROWS, COLUMNS = 4, 16  # of a tile of a product, whose sums fill half of the registers
VECTORS = COLUMNS // 8
CELLS = [(row, vector) for row in range(ROWS) for vector in range(VECTORS)]


def can_run() -> bool:
    """Numba may have been told to compile for an older CPU than this."""
    settings: Any = numba.config
    for_avx2 = settings.CPU_NAME in (None, "haswell") and settings.ENABLE_AVX and not settings.CPU_FEATURES
    return bool(for_avx2) and torch.backends.cpu.get_cpu_capability() == "AVX2"


def on_arrays(write: Callable[..., None]) -> Callable[..., None]:
    """The generator of an intrinsic that takes only arrays. `write` gets the builder, and then those."""

    def generate(context: Any, code: ir.IRBuilder, signature: Any, values: Sequence[ir.Value]) -> None:
        write(code, *(context.make_array(kind)(context, code, x) for kind, x in zip(signature.args, values)))

    return generate


def load(code: ir.IRBuilder, array: Any, index: ir.Value | int, offset: ir.Value | int, kind: ir.Type) -> ir.Value:
    return code.load(_place(code, array, index, offset, kind), align=1)


def store(code: ir.IRBuilder, array: Any, index: int, offset: int, value: ir.Value) -> None:
    code.store(value, _place(code, array, index, offset, value.type), align=1)


def repeated(code: ir.IRBuilder, array: Any, index: ir.Value | int, offset: ir.Value | int, kind: ir.Type) -> ir.Value:
    """The `offset`th four bytes of `array[index]`, all along a vector of that kind."""
    four = load(code, array, index, offset, _FOUR_BYTES)
    return code.bitcast(code.shuffle_vector(four, four, INTS(0)), kind)


def call(code: ir.IRBuilder, name: str, kind: ir.Type, a: ir.Value, b: ir.Value) -> ir.Value:
    shape = ir.FunctionType(kind, [a.type, b.type])
    return code.call(cgutils.get_or_insert_function(code.module, shape, f"llvm.x86.avx2.{name}"), [a, b])


def add_products(code: ir.IRBuilder, total: ir.Value, a: ir.Value, b: ir.Value) -> None:
    """Of two vectors of shorts, each two neighbouring products to one of the ints that `total` points at."""
    code.store(code.add(code.load(total), call(code, "pmadd.wd", INTS, a, b)), total)


def _place(code: ir.IRBuilder, array: Any, index: ir.Value | int, offset: ir.Value | int, kind: ir.Type) -> ir.Value:
    """Of the `offset`th value of that kind in `array[index]`."""
    index, offset = (cgutils.intp_t(x) if isinstance(x, int) else x for x in (index, offset))
    start = cgutils.pointer_add(code, array.data, code.mul(index, code.extract_value(array.strides, 0)))
    return code.gep(code.bitcast(start, kind.as_pointer()), [offset])
