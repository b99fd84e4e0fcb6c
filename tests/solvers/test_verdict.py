"""The verdict on a solve, and its fall-back, against a refined direct solve."""

import collections
import functools
import subprocess
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

import invsolve
from invsolve import solve
from invsolve.solvers.contrast import contrast_of
from invsolve.solvers.implicit import solve_stencil
from invsolve.solvers.stencil import Stencil
from tests.hard_fields import KINDS, refined_solve, source_for
from tests.reference import relative_error
from tests.stencils import all_sides, build, square_cells, unknowns

SHAPES = (63, 70), (17, 16, 19)
ALLOWED = {np.float64: 1e-5, np.float32: 1e-3}
GRID = square_cells(SHAPES[0])
RING = np.abs(np.indices(GRID.shape) - [[[31]], [[35]]]).max(0)
WELL = np.zeros(GRID.shape)
WELL[1, 33] = 1


def rings(contrast):
    return np.where(np.isin(RING, (9, 15, 22, 27)), 1 / contrast, 1.0)


def exact(source, kappa):
    return refined_solve(build(square_cells(kappa.shape), kappa, open_sides=all_sides(kappa.ndim)), source)


@functools.cache
def hard_field(seed, shapes=SHAPES):
    """κ and f, which float32 holds exactly, u, and the contrast. One in five has blurred edges."""
    rng, shape = np.random.default_rng(seed), shapes[seed // 4 % 2]
    pattern, contrast = KINDS[seed % 4](shape, rng), 10.0 ** rng.choice([2, 3, 4, 5, 6, 6, 8, 9, 10, 12])
    if seed % 5 == 0:
        pattern = gaussian_filter(pattern, rng.uniform(0.7, 4))
    fields = contrast ** (pattern / np.ptp(pattern)), source_for(shape, rng)
    kappa, source = (field.astype(np.float32).astype(float) for field in fields)
    return kappa, source, exact(source, kappa), contrast


def check_hard_fields(seeds, backend, dtype, shapes=SHAPES):
    count, worst = collections.Counter(), 0.0
    for seed in seeds:
        kappa, source, u, _ = hard_field(seed, shapes)
        for limit in (500, 10 + seed % 50):
            given = source.astype(dtype), kappa.astype(dtype)
            found = solve(*given, grid=square_cells(u.shape), backend=backend, max_iterations=limit)
            error = max(relative_error(found.u, u), np.abs(found.u - u).max() / np.abs(u).max())
            assert error <= ALLOWED[dtype] if found.converged else limit < 500 and not error <= 1e-8, (seed, limit)
            count[limit == 500, "converged"] += bool(found.converged)
            count[limit == 500, "fallback"] += bool(found.fallback)
            worst = max(worst, error if found.converged else 0)
    return count, worst


def test_hard_fields_are_solved(backend):
    check_hard_fields([0, 1, 2, 3, 8, 9, 10, 11], backend, np.float64)


def test_hard_fields_in_3d_and_float32(device):
    check_hard_fields([4, 5, 6, 7, 12, 13, 14, 15], "fused", np.float32)


@pytest.mark.slow
@pytest.mark.parametrize("dtype", ALLOWED)
def test_two_hundred_hard_fields(backend, dtype):
    count, worst = check_hard_fields(range(200), backend, dtype)
    print(f"\n{backend}, {dtype.__name__}: worst error {worst:.1e}; by whether the limit was 500: {dict(count)}")
    assert count[False, "converged"] < count[True, "converged"] == 200 > count[True, "fallback"] > 0


def test_a_wall_does_not_hide_the_error_at_any_limit(device):
    kappa, verdicts = rings(1e8), set()
    u = exact(WELL, kappa)
    for limit in range(5, 200, 6):
        found = solve(WELL, kappa, grid=GRID, max_iterations=limit)
        assert relative_error(found.u, u) < 1e-6 if found.converged else relative_error(found.u, u) > 1e-8
        verdicts.add(bool(found.converged))
    assert verdicts == {False, True}


def test_rounding_in_the_residual_fails_no_solve(backend):
    source, kappa = np.ones(GRID.shape), rings(1e7)
    found = solve(source, kappa, grid=GRID, backend=backend)
    assert found.converged and not found.fallback and found.residual > 1e-8
    assert relative_error(found.u, exact(source, kappa)) < 1e-7


def test_the_adjoint_solve_is_judged_too(device):
    kappa = rings(1e11)
    gradient = jax.jit(jax.grad(lambda source: jnp.vdot(WELL, solve(source, kappa, grid=GRID).u)))(0 * WELL)
    assert relative_error(gradient, exact(WELL, kappa)) < 1e-6


def test_only_the_members_of_a_batch_that_need_it_fall_back(backend):
    kappas, sources = np.stack([rings(1e12), rings(10), rings(1e10)]), np.stack([WELL, 1 + WELL])
    solve_one = functools.partial(solve, grid=GRID, backend=backend)
    found = jax.jit(jax.vmap(jax.vmap(solve_one, (0, None)), (None, 0)))(sources, kappas)
    assert found.converged.all() and found.fallback.tolist() == [[True, True], [False, False], [True, True]]
    for member in np.ndindex(3, 2):
        assert relative_error(found.u[member], exact(sources[member[1]], kappas[member[0]])) < 1e-6


def test_a_compartment_that_only_a_faint_leak_holds(device):
    stencil = build(GRID, np.ones(GRID.shape), active=RING != 15, leak=1e-11 * (RING == 0) + WELL)
    source = WELL + 1e-11 * (RING == 3)
    found = solve_stencil(GRID, stencil, source, order="red-black", backend="fused")
    assert found.converged and relative_error(found.u * unknowns(stencil), refined_solve(stencil, source)) < 1e-6


@pytest.mark.parametrize(("dtype", "tiny"), [(np.float64, 1e-30), (np.float32, 1e-20)])
def test_a_tiny_kappa_may_stand_for_an_insulator(device, dtype, tiny):
    found = solve(WELL.astype(dtype), np.where(RING < 9, tiny, 1).astype(dtype), grid=GRID)
    assert found.converged and relative_error(found.u, exact(WELL, np.where(RING < 9, 1e-12, 1))) < 1e-6


def test_a_contrast_beyond_float64_gives_a_right_answer_or_none():
    """With a source in a sealed region, u grows in proportion to the contrast."""
    verdicts = set()
    for seed in range(12):
        rng = np.random.default_rng(seed)
        pattern, source = KINDS[2](GRID.shape, rng) - 1, source_for(GRID.shape, rng)
        low, high = (exact(source, 10.0 ** (exponent * pattern)) for exponent in (10, 11))
        for exponent in (14, 18, 24, 30) if np.abs(high).max() > 5 * np.abs(low).max() else ():
            found = solve(source, 10.0 ** (exponent * pattern), grid=GRID)
            assert not found.converged or relative_error(found.u, (high - low) / 9e10 * 10.0**exponent) < 1e-5
            verdicts.add(bool(found.converged))
    assert verdicts == {False, True}


@pytest.mark.parametrize("dtype", ALLOWED)
def test_walls_of_inactive_cells(device, dtype):
    """A winding corridor, and nested rooms with one door each."""
    corridor, rooms, well = np.ones(GRID.shape, bool), rings(2) == 1, np.zeros(GRID.shape)
    corridor[2::3], corridor[2::6, 0], corridor[5::6, -1], rooms[31], well[0, 0] = False, True, True, True, 1
    for active in (corridor, rooms):
        stencil = build(GRID, np.ones(GRID.shape), open_sides=[(0, 0)], active=active)
        given = jax.tree.map(lambda values: values.astype(dtype), (stencil, well))
        found = solve_stencil(GRID, *given, order="red-black", backend="fused")
        assert found.converged
        assert relative_error(found.u * active, refined_solve(stencil, well)) < ALLOWED[dtype] / 10


@pytest.mark.parametrize("dtype", ALLOWED)
@pytest.mark.parametrize("ratio", [1e-8, 1e-12])
def test_rows_that_hardly_touch(device, dtype, ratio, rng):
    faces = build(GRID, np.exp(rng.normal(0, 0.5, GRID.shape)), open_sides=[(0, 0)]).faces
    stencil = Stencil((np.asarray(ratio * faces[0], dtype), faces[1].astype(dtype)))
    for source in (np.ones(GRID.shape, dtype), (WELL - np.roll(WELL, 20)).astype(dtype)):
        found = solve_stencil(GRID, stencil, source, order="red-black", backend="fused")
        assert found.converged and relative_error(found.u, refined_solve(stencil, source)) < ALLOWED[dtype]


@pytest.mark.slow
def test_python_exits_while_a_fallback_is_pending():
    walls = "np.where(np.abs(np.indices((200, 200)) - 100).max(0) % 10 == 3, 1e-12, 1).astype('f4')"
    program = f"import invsolve, numpy as np; invsolve.solve(np.ones((200, 200), 'f4'), {walls})"
    subprocess.run([sys.executable, "-c", program], check=True, timeout=120)


def test_an_exported_solve_has_the_verdict_but_no_fallback():
    source, kappa = np.ones((5, 6)), np.ones((5, 6))
    exported = jax.export.export(jax.jit(lambda kappa: solve(source, kappa, backend="jax").converged))(kappa)
    assert exported.call(kappa) and not exported.call(np.pad(kappa[2:, 2:], 1, constant_values=1e-12))


@pytest.mark.parametrize("dtype", ALLOWED)
def test_the_fallback_within_shard_map(dtype):
    mesh, split = jax.sharding.Mesh(jax.devices()[:1], "devices"), jax.P("devices")
    solve_each = jax.vmap(lambda kappa: solve(WELL.astype(dtype), kappa, grid=GRID).u)
    (u,) = jax.jit(jax.shard_map(solve_each, mesh=mesh, in_specs=split, out_specs=split))(
        rings(1e12)[None].astype(dtype)
    )
    assert relative_error(u, exact(WELL, rings(1e12))) < 1e-5


def test_no_room_for_the_fallback_is_a_failure(monkeypatch):
    monkeypatch.setattr("invsolve.solvers.fallback.host_bytes", lambda: 10**6)
    assert not solve(WELL, rings(1e12), grid=GRID).converged


def test_an_error_on_the_host_is_raised(device, monkeypatch):
    monkeypatch.setattr("invsolve.solvers.fallback.host_bytes", lambda: 1 / 0)
    with pytest.raises((RuntimeError, ValueError), match="ZeroDivisionError"):
        np.asarray(solve(WELL, rings(1e12), grid=GRID).u)


@pytest.mark.parametrize("dtype", ALLOWED)
def test_contrast_counts_sharp_barriers_in_full(dtype):
    def contrast(kappa, **options):
        stencil = build(GRID, kappa, open_sides=[(0, 0)], **options)
        return float(contrast_of(GRID, jax.tree.map(lambda values: values.astype(dtype), stencil))[0])

    assert contrast(1e-9 * rings(1e6)) == pytest.approx(2e6, rel=0.1)  # a side's face is twice as strong
    assert contrast(rings(1e6), active=rings(2) == 1) == pytest.approx(2 if dtype == np.float64 else 1000, rel=0.1)
    assert contrast(1.2**-RING) < 1.2**35 / 8
    assert contrast(rings(1), leak=1e-4 * WELL) == pytest.approx(2, rel=0.1)  # the side holds u
    assert contrast(rings(1), active=RING != 15, leak=1e-4 * (RING == 0)) == pytest.approx(2e4, rel=0.1)
    assert contrast(rings(1), active=RING != 15, leak=1e-12 + 0 * WELL) == pytest.approx(2e12 / 29**2, rel=0.1)


def test_faint_leaks_add_up_in_each_compartment(device):
    """Two closed rooms, one around the other, with two leaks in a batch."""
    stencil, leaks = build(GRID, np.ones(GRID.shape), active=RING != 15), np.multiply.outer([1e-10, 1e-2], RING != 15)
    mesh, split = jax.sharding.Mesh(jax.devices(device)[:1], "devices"), jax.P("devices")
    solve_each = jax.vmap(
        lambda leak: solve_stencil(GRID, stencil._replace(leak=leak), WELL, order="red-black", backend="fused")
    )
    found = jax.jit(jax.shard_map(solve_each, mesh=mesh, in_specs=split, out_specs=split, check_vma=False))(leaks)
    assert found.converged.all() and not found.fallback.any()
    for u, leak in zip(np.asarray(found.u), leaks, strict=True):
        assert relative_error(u * (RING != 15), refined_solve(stencil._replace(leak=leak), WELL)) < 1e-7


@pytest.mark.filterwarnings("ignore::invsolve.InvsolveWarning")
def test_forward_and_fit_count_their_fallbacks():
    def problem(source, data=None):
        return invsolve.Problem(
            grid=GRID, equation=invsolve.Equation(coefficient=rings(1e11), source=source), data=data
        )

    result = invsolve.forward(problem(1.0))
    assert result.status == "converged" and result.summary["fallback_solves"] == 1 and not result.summary["warnings"]
    assert relative_error(result.arrays["u"], exact(np.ones(GRID.shape), rings(1e11))) < 1e-6
    points = {"x": [1.5, 68.5, 30.5], "y": [30.5, 30.5, 1.5], "value": result.arrays["u"][[30, 30, 1], [1, 68, 30]]}
    fitted = invsolve.fit(problem("unknown", invsolve.Data(points=points, sigma=10.0)), quiet=True)
    assert fitted.status == "converged" and fitted.summary["fallback_solves"] > 3
