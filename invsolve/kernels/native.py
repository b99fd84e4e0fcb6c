"""What C has and Numba lacks: raw pointers, calls through them, atomics; and cached compilation."""

import contextlib
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils, sigutils
from numba.core.ccallback import CFunc
from numba.extending import intrinsic, register_jitable

from invsolve.kernels import plan
from invsolve.kernels.cache import CheckedCache

_WORD = ir.IntType(64)
_FUNCTIONS_SYMBOL = "invsolve_functions"
binding.add_symbol(_FUNCTIONS_SYMBOL, plan.functions.ctypes.data)

_SPINS_BEFORE_YIELD = 2000
_OPTIONS = {"error_model": "numpy", "_nrt": False}

# Numba checks only the file of the function that it caches, and ours call into their neighbours.
_SOURCES = sorted(Path(__file__).parent.rglob("*.py"))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]

inlined = register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)

_compiled: list[Any] = []  # Numba frees the machine code of a function that nothing refers to


def compile_function(signature: Any, function: Callable[..., Any], *variant: object) -> Any:
    """Compile to a C function, cached on disk under `variant`."""
    function.__qualname__ = "_".join(map(str, (function.__name__, *variant, _DIGEST))).replace("-", "_")
    compiled: Any = CFunc(function, sigutils.normalize_signature(signature), {}, dict(_OPTIONS))
    with contextlib.suppress(RuntimeError, OSError):  # no folder to cache in
        compiled._cache = CheckedCache(function)
    compiled.compile()
    _compiled.append(compiled)
    return compiled


def compile_kernel(function: Callable[[int, Any], int], *variant: object) -> int:
    """Compile `function(block, arguments)` as a CPU kernel, and return its number for plans."""
    return plan.publish(compile_function("int64(int64, CPointer(int64))", function, *variant).address)


@intrinsic
def pointer(_: Any, address: Any, element: Any) -> Any:
    """An integer address as a pointer to a NumPy scalar type."""
    result = types.CPointer(element.instance_type)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(result))

    return result(types.int64, element), emit


@intrinsic
def struct_at(_: Any, address: Any, layout: Any) -> Any:
    """The C struct at an address, given its layout as a structured dtype."""

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.inttoptr(values[0], context.get_value_type(layout.dtype))

    return layout.dtype(types.int64, layout), emit


@intrinsic
def tuple_at(_: Any, address: Any, layout: Any) -> Any:
    """A copy of the int64 words at an address, as a named tuple. Unlike a struct's, its fields stay in registers."""
    result = types.NamedUniTuple(types.int64, len(layout.instance_class._fields), layout.instance_class)

    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        return builder.load(builder.inttoptr(values[0], context.get_value_type(result).as_pointer()))

    return result(types.int64, layout), emit


@intrinsic
def address_of(_: Any, base: Any) -> Any:
    return types.int64(base), lambda _, builder, __, values: builder.ptrtoint(values[0], _WORD)


@intrinsic
def advanced(_: Any, base: Any, elements: Any) -> Any:
    return base(base, types.int64), lambda _, builder, __, values: builder.gep(values[0], [values[1]])


@intrinsic
def as_float(_: Any, word: Any) -> Any:
    """The float64 whose bits a plan holds in an int64."""
    return types.float64(word), lambda _, builder, __, values: builder.bitcast(values[0], ir.DoubleType())


@intrinsic
def stack_words(_: Any) -> Any:
    """Room on the stack for one row of a plan."""

    def emit(_: Any, builder: Any, __: Any, ___: Any) -> Any:
        return cgutils.alloca_once(builder, _WORD, size=plan.WIDTH)

    return types.CPointer(types.int64)(), emit


@intrinsic
def published(_: Any, slot: Any) -> Any:
    """The address in a slot of `plan.functions`, found by symbol so that the caller can be cached."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        table = builder.module.globals.get(_FUNCTIONS_SYMBOL)
        if table is None:
            table = ir.GlobalVariable(builder.module, _WORD, _FUNCTIONS_SYMBOL)
        return builder.load(builder.gep(table, values))

    return types.int64(types.int64), emit


@intrinsic
def call(_: Any, address: Any, arguments: Any) -> Any:
    """Call the C function at an address with a tuple of integers and pointers."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        unpacked = cgutils.unpack_tuple(builder, values[1])
        prototype = ir.FunctionType(_WORD, [value.type for value in unpacked])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), unpacked)

    return types.int64(types.int64, arguments), emit


@intrinsic
def fetch_add(_: Any, words: Any, index: Any, amount: Any) -> Any:
    """Atomically add to `words[index]`, returning what it held."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.atomic_rmw("add", builder.gep(values[0], [values[1]]), values[2], "seq_cst")

    return types.int64(words, types.int64, types.int64), emit


@intrinsic
def exchange(_: Any, words: Any, index: Any, value: Any) -> Any:
    """Atomically set `words[index]`, returning what it held."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.atomic_rmw("xchg", builder.gep(values[0], [values[1]]), values[2], "seq_cst")

    return types.int64(words, types.int64, types.int64), emit


@intrinsic
def peek(_: Any, words: Any, index: Any) -> Any:
    """Atomically read `words[index]`."""

    def emit(_: Any, builder: Any, __: Any, values: Any) -> Any:
        return builder.load_atomic(builder.gep(values[0], [values[1]]), "seq_cst", 8)

    return types.int64(words, types.int64), emit


@inlined
def pause(spins: int) -> int:
    """Count one more turn of a busy wait. A long one lets other threads run."""
    if spins > _SPINS_BEFORE_YIELD:
        call(published(plan.YIELD), (0,))
    return spins + 1


malloc = types.ExternalFunction("malloc", types.CPointer(types.int64)(types.int64))
free = types.ExternalFunction("free", types.void(types.CPointer(types.int64)))
