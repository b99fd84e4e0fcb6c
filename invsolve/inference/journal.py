"""Where a fit stands, so that another run can go on from there.

Each loop `enter`s its state under a name, and `keep`s it anew when it has moved on. A resumed fit runs the same
code from the top, but each loop that it enters hands back the saved state, and so skips what was done.
Keeping only holds a reference: nothing is copied until someone asks for the `arrays` at a `pause`.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import jax
import numpy as np

from invsolve.errors import InputError

State = TypeVar("State")  # a pytree of arrays, numbers and text, whose structure never changes
Saved = Mapping[str, Sequence[np.ndarray]]


class Journal:
    """`on_pause` may save the journal, and returns whether the fit must stop."""

    def __init__(self, saved: Saved | None = None, on_pause: Callable[["Journal"], bool] | None = None) -> None:
        self._saved, self._on_pause = dict(saved or {}), on_pause
        self._states: dict[str, Any] = {}  # the outermost loop first
        self.history: list[tuple[float, float]] = []  # of the steps of all loops; it is kept with each state
        self.stopped = False
        # A state may hold what is better worked out again than saved.
        self.pack: Callable[[Any], Any] = lambda state: state
        self.unpack: Callable[[Any], Any] = lambda packed: packed

    def enter(self, name: str, state: State) -> State:
        """The state that this loop begins with: the saved one, if there is one."""
        if name in self._saved:
            packed, history = _rebuilt(self._record(state), self._saved.pop(name))
            state, self.history = self.unpack(packed), history.tolist()
        self._put(name, state)
        return state

    def keep(self, name: str, state: Any) -> None:
        """This loop has moved on, so the loops that were entered after it are over."""
        self._saved.clear()
        self._put(name, state)

    def once(self, name: str, like: State, work: Callable[[], State]) -> State:
        """The outcome of a stage, which is not run again if it had ended."""
        ended, outcome = self.enter(name, (False, like))
        if not ended:
            outcome = work()
            self.keep(name, (True, outcome))
        return outcome

    def pause(self) -> bool:
        """Whether to stop. Call it only where what was kept is enough to go on from."""
        if self._on_pause is not None and not self._saved and not self.stopped:
            self.stopped = self._on_pause(self)
        return self.stopped

    @property
    def nbytes(self) -> int:
        return sum(getattr(leaf, "nbytes", 0) for leaf in jax.tree.leaves(self._states))

    def arrays(self) -> Saved:
        """The one transfer to the host, made explicitly."""
        leaves = {name: jax.device_get(jax.tree.leaves(state)) for name, state in self._states.items()}
        return {name: [np.asarray(leaf) for leaf in values] for name, values in leaves.items()}

    def _put(self, name: str, state: Any) -> None:
        while name in self._states:
            self._states.popitem()
        self._states[name] = self._record(state)

    def _record(self, state: Any) -> tuple[Any, np.ndarray]:
        return self.pack(state), np.array(self.history)


def _rebuilt(like: State, arrays: Sequence[np.ndarray]) -> State:
    leaves, structure = jax.tree.flatten(like)
    if len(leaves) != len(arrays) or any(
        isinstance(leaf, jax.Array) and (leaf.shape, leaf.dtype) != (array.shape, array.dtype)
        for leaf, array in zip(leaves, arrays, strict=True)
    ):
        raise InputError("the checkpoint was written by other versions of the software: leave resume out")
    return jax.tree.unflatten(structure, map(_like, leaves, arrays))


def _like(leaf: Any, array: np.ndarray) -> Any:
    if isinstance(leaf, jax.Array):
        return jax.device_put(array, leaf.sharding if leaf.committed else None)
    return array[()] if isinstance(leaf, np.ndarray | np.generic) else array.item()
