"""What invsolve raises and warns with."""

import warnings


class InputError(ValueError):
    """An option, array or file cannot be used. The message is one line and names the remedy."""


class InvsolveWarning(UserWarning):
    """The work went on, but the user should know how."""


def is_out_of_memory(error: BaseException) -> bool:
    """Neither JAX nor the CUDA driver has a class for it. JAX's is a ValueError when a result is read back."""
    if isinstance(error, RuntimeError | ValueError) and not isinstance(error, InputError):
        return any(sign in str(error) for sign in ("RESOURCE_EXHAUSTED", "OUT_OF_MEMORY", "Out of memory"))
    return isinstance(error, MemoryError)


def warn(*messages: str) -> list[str]:
    """Warn of each, and return them for the result to keep."""
    for message in messages:
        warnings.warn(message, InvsolveWarning, stacklevel=3)
    return list(messages)
