"""Splitting a stack of fields, along its first axis, across the devices of a run.

The devices are JAX's current mesh. Without one, everything here leaves its argument as it is.
"""

import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from invsolve.errors import InputError

_AXIS = "invsolve_share"
_SPLIT, _WHOLE = PartitionSpec(_AXIS), PartitionSpec()
_DIFFERENT_WORK = "were given different problems or options: to run each alone, use devices 1"
_Arrays = TypeVar("_Arrays")


def sharing(devices: list[jax.Device]) -> AbstractContextManager[Any]:
    return jax.set_mesh(Mesh(np.array(devices), (_AXIS,), axis_types=(jax.sharding.AxisType.Auto,)))


def shares() -> int:
    """The devices to split across: one, in code that already works on a single share."""
    mesh = jax.sharding.get_abstract_mesh()
    return mesh.shape[_AXIS] if _AXIS in mesh.auto_axes else 1


def leads() -> bool:
    """Whether this is the one process that reports and writes."""
    return shares() == 1 or jax.process_index() == 0


def padded_count(count: int) -> int:
    """The next count that the devices divide."""
    return count + -count % shares()


def filled(stack: np.ndarray) -> np.ndarray:
    """With its first members repeated, until the devices divide it."""
    return stack if len(stack) % shares() == 0 else stack[np.arange(padded_count(len(stack))) % len(stack)]


def scattered(stack: np.ndarray) -> Any:
    """`filled`, and each device sent its share alone."""
    return stack if shares() == 1 else _sent(filled(stack), _SPLIT)


def placed(tree: Any) -> Any:
    """`jax.device_put`, but to every device. What is on the devices already stays as it is."""
    if shares() == 1:
        return jax.device_put(tree)
    return jax.tree.map(lambda leaf: leaf if isinstance(leaf, Array) else _sent(np.asarray(leaf), _WHOLE), tree)


def _sent(values: np.ndarray, how: PartitionSpec) -> Array:
    return jax.make_array_from_callback(values.shape, NamedSharding(jax.sharding.get_mesh(), how), values.__getitem__)


def gathered(stack: Array) -> np.ndarray:
    """On every host. From other processes it comes through the devices, one member of each share at a time."""
    if stack.is_fully_addressable:
        return np.asarray(stack)
    rounds = [np.asarray(_one_of_each(stack, place)) for place in range(len(stack) // shares())]
    return np.stack(rounds, axis=1).reshape(stack.shape)


@jax.jit
def _one_of_each(stack: Array, place: int) -> Array:
    return whole(by_share(lambda place, share: share[place][None], place, stack))


def root_mean_square(stack: Array) -> float:
    if shares() == 1 and next(iter(stack.devices())).platform == "cpu":  # where NumPy needs no copy, nor a compiler
        return float(np.linalg.norm(np.asarray(stack)) / np.sqrt(stack.size))
    return float(np.sqrt(np.asarray(_mean_square(stack))))


@jax.jit
def _mean_square(stack: Array) -> Array:
    return jnp.mean(stack**2)


def from_every_host(values: Any) -> np.ndarray:
    """A few numbers from each device's host, a row a device. Every process must ask at the same point."""
    table = np.tile(values, (shares(), 1))
    return table if shares() == 1 else gathered(scattered(table))


def require_same(inputs: Any, fault: str = _DIFFERENT_WORK) -> None:
    """Processes that were given different work would add up to nonsense, or wait for each other for ever."""
    if shares() > 1 and jax.process_count() > 1:
        checksum = 0
        for leaf in jax.tree.leaves(inputs):
            checksum = zlib.crc32(np.ascontiguousarray(leaf).data, checksum)
        if np.ptp(from_every_host(checksum)):
            raise InputError(f"the processes {fault}")


def whole(arrays: _Arrays) -> _Arrays:
    """A full copy on each device, which its host can then read."""
    return arrays if shares() == 1 else lax.with_sharding_constraint(arrays, _WHOLE)


def by_share(function: Callable[[Any, Any], Any], common: Any, stacks: Any) -> Any:
    """`function(common, share)` on each device, with no communication. It returns its share of other stacks."""
    if shares() == 1:
        return function(common, stacks)
    return jax.shard_map(function, in_specs=(_WHOLE, _SPLIT), out_specs=_SPLIT, check_vma=False)(common, stacks)


def added_up(terms: Array) -> Array:
    """Each device holds one term, as large as a whole stack. This is their sum, split."""
    return terms if shares() == 1 else by_share(_share_of_sum, (), terms)


def _share_of_sum(_: Any, term: Array) -> Array:
    def scatter(term: Array) -> Array:
        return lax.psum_scatter(term, _AXIS, tiled=True)

    def exchange(term: Array) -> Array:
        return lax.all_to_all(term.reshape(lax.axis_size(_AXIS), -1, *term.shape[1:]), _AXIS, 0, 0).sum(axis=0)

    # Scattering needs less memory, but between CPU processes it gives up on one that is 30 s behind.
    return lax.platform_dependent(term, cpu=exchange if jax.process_count() > 1 else scatter, default=scatter)


def taken(stack: Array, numbers: Array) -> Array:
    """`stack[numbers]`, split in its turn. The stack itself stays where it is."""

    def offer(numbers: Array, share: Array) -> Array:
        places = numbers % len(stack) - lax.axis_index(_AXIS) * len(share)
        return share.at[places].get(mode="fill", fill_value=0, wrap_negative_indices=False)

    return stack[numbers] if shares() == 1 else added_up(by_share(offer, numbers, stack))
