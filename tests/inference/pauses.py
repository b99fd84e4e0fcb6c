"""Fits that are stopped and resumed over and over."""

import copy

from invsolve.inference.journal import Journal


def broken_at_every_other_step(estimate_with, most_runs=40):
    """The last estimate. `estimate_with` fits with the journal that it is given."""
    saved = {}

    def on_pause(journal):
        saved.clear()
        saved.update(copy.deepcopy(journal.arrays()))
        return next(pauses)

    for _ in range(most_runs):
        pauses = iter([False, True])
        estimate = estimate_with(Journal(dict(saved), on_pause))
        if estimate.status != "interrupted":
            break
    return estimate
