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


def evened(count: int) -> int:
    """The next count that the devices divide."""
    return count + -count % shares()


def filled(stack: np.ndarray) -> np.ndarray:
    """With its first members repeated, until the devices divide it."""
    return stack if len(stack) % shares() == 0 else stack[np.arange(evened(len(stack))) % len(stack)]


def dealt(stack: np.ndarray) -> Any:
    """`filled`, and each device sent its share alone."""
    if shares() == 1:
        return stack
    stack = filled(stack)
    return jax.make_array_from_callback(stack.shape, NamedSharding(jax.sharding.get_mesh(), _SPLIT), stack.__getitem__)


def gathered(stack: Array) -> np.ndarray:
    """On every host. From other processes it comes through the devices, one member of each share at a time."""
    if stack.is_fully_addressable:
        return np.asarray(stack)
    rounds = [np.asarray(_one_of_each(stack, place)) for place in range(len(stack) // shares())]
    return np.stack(rounds, axis=1).reshape(stack.shape)


@jax.jit
def _one_of_each(stack: Array, place: int) -> Array:
    return whole(by_share(lambda place, share: share[place][None], place, stack))


def polled(values: Any) -> np.ndarray:
    """A few numbers from each device's host, a row a device. Every process must ask at the same point."""
    return gathered(dealt(np.tile(values, (shares(), 1))))


def require_same(inputs: Any) -> None:
    """Processes that were given different work would add up to nonsense, or wait for each other for ever."""
    if shares() > 1 and jax.process_count() > 1:
        checksum = 0
        for leaf in jax.tree.leaves(inputs):
            checksum = zlib.crc32(np.ascontiguousarray(leaf).data, checksum)
        if np.ptp(polled(checksum)):
            raise InputError("the processes were given different problems or options: to run each alone, use devices 1")


def whole(arrays: _Arrays) -> _Arrays:
    """A full copy on each device, which its host can then read."""
    return arrays if shares() == 1 else lax.with_sharding_constraint(arrays, _WHOLE)


def by_share(function: Callable[[Any, Any], Any], common: Any, stacks: Any) -> Any:
    """`function(common, share)` on each device, with no communication. It returns its share of other stacks."""
    if shares() == 1:
        return function(common, stacks)
    return jax.shard_map(function, in_specs=(_WHOLE, _SPLIT), out_specs=_SPLIT, check_vma=False)(common, stacks)


def taken(stack: Array, numbers: Array) -> Array:
    """`stack[numbers]`, split in its turn. Only the members asked for travel."""
    if shares() == 1:
        return stack[numbers]

    def offer(share: Array, numbers: Array) -> Array:
        places = numbers - lax.axis_index(_AXIS) * len(share)
        own = share.at[places].get(mode="fill", fill_value=0, wrap_negative_indices=False)
        return lax.psum_scatter(own, _AXIS, tiled=True)

    return jax.shard_map(offer, in_specs=(_SPLIT, _WHOLE), out_specs=_SPLIT)(stack, jnp.asarray(numbers))
