"""Process-wide settings that suit a command, and that the library must leave alone."""

import contextlib
import logging
import os
import re
import warnings
from pathlib import Path

from platformdirs import user_cache_dir

from invsolve.errors import InputError, InvsolveWarning
from invsolve.io.output import check_writable
from invsolve.parallel.cluster import WAITING, launch
from invsolve.problem.cgroups import cpu_quota

UNREADABLE_ENTRY = r"Error reading persistent compilation cache entry for '([\w.-]+)'"  # JAX's warning
_NO_CUDA_CHECK = "JAX_SKIP_CUDA_CONSTRAINTS_CHECK"  # JAX's check of versions starts CUDA, whatever its platforms
# cuBLAS multiplies in float64 at full speed, and trying other kernels would cost seconds for each product.
_QUICK_TO_COMPILE = "--xla_gpu_enable_triton_gemm=false --xla_gpu_autotune_level=0"


def prepare_threads() -> None:
    """Call before NumPy is imported, whose BLAS reads these only then."""
    # Idle BLAS threads spin for 2²⁸ cycles by default, on the cores that the next solve needs.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
    if (quota := cpu_quota()) < (os.cpu_count() or 1):  # XLA and BLAS would start a thread for each of the host's cores
        os.environ.setdefault("NPROC", str(quota))
        os.environ.setdefault("OMP_NUM_THREADS", str(quota))


def prepare_devices(given: int | str | None) -> tuple[int | str, bool]:
    """The devices to use, and whether to keep silent because another process reports. Call before JAX is imported."""
    cluster = None if given == 1 else launch()
    devices = given or ("all" if cluster else 1)
    if isinstance(devices, int) and devices > 1:
        os.environ.setdefault("JAX_NUM_CPU_DEVICES", str(max(devices // (cluster.processes if cluster else 1), 1)))
    if silent := bool(cluster and cluster.rank):
        warnings.simplefilter("ignore", InvsolveWarning)
        warnings.filterwarnings("always", WAITING, InvsolveWarning)  # the process that reports may be the missing one
    return devices, silent


def prepare_jax(device: str, cache_code: bool = True) -> None:
    """Call before JAX is imported. Whatever the user has set in the environment stands."""
    if device == "cpu":
        os.environ.setdefault("JAX_PLATFORMS", "cpu")
        os.environ.setdefault(_NO_CUDA_CHECK, "1")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    flags = os.environ.get("XLA_FLAGS", "").strip()
    if flags[:1] in ("", "-") and _QUICK_TO_COMPILE not in flags:  # XLA takes any other value as the name of a file
        os.environ["XLA_FLAGS"] = f"{_QUICK_TO_COMPILE} {flags}"
    if not cache_code:
        os.environ["JAX_ENABLE_COMPILATION_CACHE"] = "false"
    cache = Path(user_cache_dir("invsolve"), "jax")
    with contextlib.suppress(InputError):  # with nowhere to cache, each run compiles afresh
        check_writable(cache / "probe")
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(cache))
        os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    # Damage to XLA's own cache of tuning results could not be mended. The programs that it serves are cached whole.
    os.environ.setdefault("JAX_PERSISTENT_CACHE_ENABLE_XLA_CACHES", "none")
    # JAX's own note on a missing CUDA plugin would double ours, which names the remedy.
    logging.getLogger("jax._src.xla_bridge").addFilter(lambda record: "GPU may be present" not in record.getMessage())


def leave_the_gpu_alone() -> None:
    """Call before JAX first looks for devices, when it would start all that it finds."""
    import jax

    jax.config.update("jax_platforms", "cpu")
    os.environ.setdefault(_NO_CUDA_CHECK, "1")


def drop_unreadable_entry(warning: str) -> bool:
    """Whether the warning was of one, which is now gone. JAX goes on to compile, but would never replace it.

    The warning names only the function, so its entries for other shapes go too.
    """
    if (found := re.match(UNREADABLE_ENTRY, warning)) and (folder := os.environ.get("JAX_COMPILATION_CACHE_DIR")):
        with contextlib.suppress(OSError):
            for entry in Path(folder).glob(f"{found[1]}-*"):
                entry.unlink(missing_ok=True)
            return True
    return False
