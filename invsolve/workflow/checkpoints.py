"""When a fit or a run of chains is saved, where, and whether a later run may go on from it."""

import contextlib
import functools
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from invsolve.errors import InputError, warn
from invsolve.inference.journal import Journal, Saved
from invsolve.io.checkpoint import Inputs, read_inputs, read_journal, write_checkpoint
from invsolve.io.scratch import discard, remove_abandoned
from invsolve.parallel.sharding import from_every_host, leads, require_same
from invsolve.problem.checks import listed, require_finite
from invsolve.problem.options import PathLike
from invsolve.workflow.fingerprint import changes, digest
from invsolve.workflow.signals import signals_held

_SUFFIX = ".checkpoint"
_MOST_NAMED = 4  # of the inputs that have changed
_SECONDS_APART = 5.0
_WORK_PER_WRITE = 20  # in time
_BYTES_PER_SECOND = 2e8  # a guess, until a write has been timed


class Checkpoints:
    """Of one run. They lie beside `out`, or without it in `folder`, named after the `work` and its inputs."""

    def __init__(
        self, out: PathLike | None, folder: Path, resume: bool, every: float | None, quiet: bool, work: str = "fit"
    ) -> None:
        if not isinstance(resume, bool):
            remedy = ": to begin from a result, give it as start" * (work == "fit")
            raise InputError(f"resume must be True or False, not {resume!r}{remedy}")
        if every is not None and require_finite("checkpoint-every", every) < 0:
            raise InputError(f"checkpoint-every is a number of seconds, and cannot be {every}")
        self._out, self.resume, self._every, self._quiet, self._work = out, resume, every, quiet, work
        self._folder = folder if out is None else Path(out).parent
        self._since, self._write_seconds = time.monotonic(), 0.0
        self._warned = self.resumed = False

    @contextlib.contextmanager
    def guarding(self) -> Iterator[None]:
        """The block fits, and writes the result. Only a fit that has ended loses its checkpoint."""
        with signals_held(self._quiet) as self._signals:
            yield
            if self.leads and not self._journal.stopped and (self._out is not None or self._exists()):
                discard(self._path())
                remove_abandoned(self._folder)

    def journal(self, inputs: Callable[[], Inputs], files: Mapping[str, Path]) -> Journal:
        """`inputs` hashes the data, so it is called only once there is a checkpoint to write or to compare."""
        self._inputs, self.leads = functools.cache(inputs), leads()
        subject = files.get("problem") or files.get("data") or files.get("result")
        self._stem = f"{self._work}-{digest(str(subject and subject.resolve()))[-6:]}"
        if not self.resume and self._exists():
            unfinished = f"the unfinished {self._work} in {self._path()}"
            self._tell(f"starting afresh, in place of {unfinished}: resume was not asked for")
        saved = self._saved(files) if self.resume else None
        require_same(saved, "did not all find the same checkpoint: keep it in a folder that they share")
        self._journal = Journal(saved, self._on_pause)
        return self._journal

    def _exists(self) -> bool:
        with contextlib.suppress(OSError):  # a name too long, or a folder that cannot be read
            return (self._out is not None or any(self._folder.glob(f"{self._stem}-*"))) and self._path().exists()
        return False

    def _path(self) -> Path:
        if self._out is not None:
            return self._folder / (Path(self._out).name + _SUFFIX)
        return self._folder / f"{self._stem}-{digest(str(sorted(self._inputs().items())))[-10:]}{_SUFFIX}"

    def _saved(self, files: Mapping[str, Path]) -> Saved | None:
        path = self._path()
        if self._exists():
            candidates = {path: read_inputs(path)}
        else:
            candidates = self._of_the_same_subject() if self._out is None else {}
        if not candidates:
            if self.leads:
                warn(f"there is nothing to resume in {self._folder}/, so the {self._work} starts afresh")
            return None
        changed = {path: changes(inputs, self._inputs(), files) for path, inputs in candidates.items()}
        path = min(changed, key=lambda path: len(changed[path]))
        if changed[path]:
            raise InputError(
                f"cannot resume from {path}, as inputs have changed: {listed(changed[path], _MOST_NAMED)}; "
                "put them back, or leave resume out to start afresh"
            )
        saved, self.resumed = read_journal(path, self._inputs()), True
        self._tell(f"resuming from {path}")
        return saved

    def _tell(self, news: str) -> None:
        if self.leads and not self._quiet:
            print(news, file=sys.stderr)

    def _of_the_same_subject(self) -> dict[Path, Inputs]:
        found = {}
        for path in self._folder.glob(f"{self._stem}-*{_SUFFIX}"):
            with contextlib.suppress(InputError):  # another run's, and just removed
                found[path] = read_inputs(path)
        return {path: inputs for path, inputs in found.items() if inputs.get("model") == self._inputs()["model"]}

    def _on_pause(self, journal: Journal) -> bool:
        stop = bool(from_every_host(len(self._signals)).any())  # several processes stop together
        if self.leads and (stop or self._is_due(journal)):
            began = time.monotonic()
            try:
                write_checkpoint(self._path(), self._inputs(), journal.arrays())
            except (OSError, MemoryError) as error:  # no reason to lose the fit itself
                reason = getattr(error, "strerror", None) or "too little memory"
                if stop or not self._warned:
                    warn(f"no checkpoint was saved: {reason}")
                self._warned = True
            self._since = time.monotonic()
            self._write_seconds = self._since - began
        return stop

    def _is_due(self, journal: Journal) -> bool:
        waited = time.monotonic() - self._since
        if self._every is not None:
            return waited >= self._every
        if waited < _SECONDS_APART:
            return False
        return waited >= _WORK_PER_WRITE * (self._write_seconds or journal.nbytes / _BYTES_PER_SECOND)
