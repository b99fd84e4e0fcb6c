"""The parts of XLA's C interface for custom calls (xla/ffi/api/c_api.h) that the handlers use.

XLA keeps these layouts stable and only appends to them. Pointers are held as int64.
"""

import numpy as np

API_MAJOR, API_MINOR = 0, 3
METADATA_EXTENSION = 1
COMMAND_BUFFER_COMPATIBLE = 1
INTERNAL_ERROR = 13
ELEMENT_TYPES = {1: np.bool_, 4: np.int32, 11: np.float32, 12: np.float64}

_WORD, _ENUM = np.int64, np.int32


def _struct(**fields: object) -> np.dtype:
    """Most structs open with their own size and a pointer to extensions."""
    return _bare_struct(struct_size=_WORD, extension=_WORD, **fields)


def _bare_struct(**fields: object) -> np.dtype:
    return np.dtype(list(fields.items()), align=True)


_VERSION = _struct(major=_ENUM, minor=_ENUM)
_VALUES = _struct(count=_WORD, types=_WORD, values=_WORD)
_ATTRIBUTES = _struct(count=_WORD, types=_WORD, names=_WORD, values=_WORD)

CALL_FRAME = _struct(api=_WORD, context=_WORD, stage=_ENUM, inputs=_VALUES, outputs=_VALUES, attributes=_ATTRIBUTES)
BUFFER = _struct(element_type=_ENUM, address=_WORD, rank=_WORD, shape=_WORD)
ARRAY_ATTRIBUTE = _bare_struct(element_type=_ENUM, count=_WORD, address=_WORD)
EXTENSION = _bare_struct(struct_size=_WORD, kind=_ENUM, next=_WORD, metadata=_WORD)
METADATA = _bare_struct(struct_size=_WORD, version=_VERSION, traits=_ENUM)
API = _struct(
    version=_VERSION,
    internal=_WORD,
    create_error=_WORD,
    describe_error=_WORD,
    destroy_error=_WORD,
    register_handler=_WORD,
    get_stream=_WORD,
    register_type=_WORD,
    get_context=_WORD,
    set_state=_WORD,
    get_state=_WORD,
    allocate=_WORD,
    free=_WORD,
    schedule=_WORD,
    count_threads=_WORD,
)
