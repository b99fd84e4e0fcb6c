import itertools
from dataclasses import replace

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from invsolve import fit
from invsolve.plots import figure as drawing
from invsolve.plots import recovery
from tests.measured import field_problem, measured


@pytest.mark.parametrize(("synthetic", "spread"), [(True, 1.1), (False, 1e6), (False, 1 + 1e-13)])
def test_panels_stay_apart_and_on_the_page(synthetic, spread, monkeypatch):
    truth, u, _ = measured()
    result = fit(field_problem(u), quiet=True)
    arrays = {"history/loss": 137195 * np.geomspace(spread, 1, result.summary["steps"])}
    arrays |= {"theta_std": np.abs(truth)}
    arrays |= {"theta_true": truth} if synthetic else {}
    result = replace(result, arrays=result.arrays | arrays, summary=result.summary | {"relative_error": 0.01})
    drawn = []
    monkeypatch.setattr(drawing, "save_figure", lambda figure, _: drawn.append(figure))
    recovery.plot(result, None)

    renderer = FigureCanvasAgg(drawn[0]).get_renderer()
    boxes = [axes.get_tightbbox(renderer) for axes in drawn[0].axes]
    assert len(boxes) == (6 if synthetic else 5)
    assert not any(one.overlaps(other) for one, other in itertools.combinations(boxes, 2))
    assert all(drawn[0].bbox.contains(*corner) for box in boxes for corner in box.corners())
