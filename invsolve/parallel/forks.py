"""A fork copies JAX's state but not its threads, so the child would wait for them for ever."""

import os
import sys
from typing import Any

_has_started = _is_forked = _was_traced = False
_contexts: list[Any] = []


def refuse_fork(values: object = None) -> None:
    """Call it before any use of JAX, with the `values` that the caller was given, if any."""
    global _was_traced
    if _is_forked:
        raise RuntimeError(
            "this process was forked after JAX had started, and JAX cannot run in it: "
            'use the spawn start method, as in multiprocessing.get_context("spawn")'
        )
    _was_traced |= "jax" in sys.modules and isinstance(values, sys.modules["jax"].core.Tracer)


def _before_fork() -> None:
    global _has_started
    bridge = sys.modules.get("jax._src.xla_bridge")
    _has_started = bridge is not None and bridge.backends_are_initialized()


def _in_child() -> None:
    global _is_forked
    _is_forked = _has_started
    if _is_forked and _was_traced:
        import jax

        # A caller's jitted function would run without a call to ours. So have it traced again, and refuse that.
        _contexts.append(jax.make_user_context())
        jax.monitoring.register_scalar_listener(lambda *_, **__: refuse_fork())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)
