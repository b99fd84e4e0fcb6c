"""The unknowns of an earlier result, on the mesh of a new problem."""

from dataclasses import replace

import numpy as np
import pytest

from invsolve import Grid, InputError
from invsolve.problem.mesh import cropped, padded
from invsolve.workflow.start import stored_unknown
from tests.plots.theis import GRID, S, result_of, survey

RESULT = result_of(*survey(1, 2, [1.0, 10.0]), fields=["coefficient"])
MESH = padded(GRID, [(True, True)] * 2, 10.0)


def plane(grid):
    y, x = np.meshgrid(*grid.coordinates, indexing="ij")
    return (2 * x - y) / 1e3


def test_a_number_and_a_further_field_come_back_as_logarithms():
    assert stored_unknown(RESULT, "storage", MESH) == pytest.approx(np.log(S))
    both = result_of(*survey(1, 2, [1.0]), fields=["coefficient", "storage"])
    np.testing.assert_allclose(stored_unknown(both, "storage", GRID), np.log(both.arrays["storage"]))


def test_a_field_without_padding_continues_with_its_edge_values():
    found = stored_unknown(RESULT, "coefficient", MESH)
    np.testing.assert_allclose(found, np.pad(RESULT.theta, MESH.padding, "edge"), atol=1e-12)


def test_the_stored_padding_is_used_on_the_same_mesh_and_on_another():
    far = {f"far/{axis}": line for axis, line in zip(MESH.axes, MESH.coordinates, strict=True)}
    arrays = RESULT.arrays | far | {"far/coefficient": plane(MESH), "theta": cropped(MESH, plane(MESH))}
    for mesh in (MESH, padded(Grid(x_edges=[-90, 0, 7, 200], y_edges=[-5, 0, 30]), [(True, True)] * 2, 1.0)):
        found = stored_unknown(replace(RESULT, arrays=arrays), "coefficient", mesh)
        np.testing.assert_allclose(found, plane(mesh), atol=1e-12)


def test_a_field_of_other_dimensions_is_refused():
    with pytest.raises(InputError, match="is 2D, but this problem is 3D"):
        stored_unknown(RESULT, "coefficient", Grid(nx=3, ny=3, nz=3))
