// A batch of small solves in one launch. A block takes a whole solve, as in solve.py, and its hierarchy too.
//
// Defined by the caller: what the headers need, SLOWNESS and NEGLIGIBLE.

#include "small_cycle.cuh"
#include "vectors.cuh"

// As `Stopping` in kernels/multigrid.py.
struct Stopping {
  real tol, step;
  int max_iterations;

  __device__ bool unfinished(real residual, real last_step, int iterations) const {
    const bool settled = last_step <= step && last_step * iterations * iterations <= real(SLOWNESS) * tol;
    return (residual > tol || !settled) && residual > real(NEGLIGIBLE) && iterations < max_iterations;
  }
};

template <class Combine, class Value>
__device__ auto reduced(int count, Combine combine, Value value) {
  decltype(value(0)) total = 0;
  for (int index = threadIdx.x; index < count; index += THREADS) total = combine(total, value(index));
  return reduce_block(total, combine);
}

__device__ real unless_zero(real size) { return size == 0 ? 1 : size; }

// The last four buffers are workspace, with a part for each block.
extern "C" __global__ void __launch_bounds__(THREADS, 1) solve_small(
    const Layout* __restrict__ layouts, const int* __restrict__ tables, const float* __restrict__ shares,
    STENCIL_ARGUMENTS(real), const real* __restrict__ sources, const real* __restrict__ tols,
    const real* __restrict__ allowed_steps, const int* __restrict__ limits, real* solutions, int* counts,
    real* misfits, real* last_steps, real* residual, float* direction, double* inverses, float* arrays, word coarsest,
    word nz, word ny, word nx, word batch, word sharing) {
  const Hierarchy levels = {layouts, tables, shares, settled(arrays + blockIdx.x * ARRAYS * ROOM),
                            settled(inverses + blockIdx.x * COARSEST_POINTS * COARSEST_POINTS), int(coarsest)};
  const Shape shape(nz, ny, nx);
  const int points = shape.size();
  residual = settled(residual + blockIdx.x * points), direction = settled(direction + blockIdx.x * points);

  for (unsigned member = blockIdx.x; member < batch; member += gridDim.x) {
    const auto exact = GIVEN_STENCIL(real, member);
    const int own = member / unsigned(sharing);
    const real* source = settled(sources + word(member) * points);
    real* solution = settled(solutions + word(member) * points);

    real stencil_unit = 0;
    EACH_AXIS(axis) {
      const real strongest = reduced(shape.faces(axis).size(), Largest(), [&](int i) { return exact.faces[axis][i]; });
      stencil_unit = Largest()(stencil_unit, strongest);
    }
    stencil_unit = unless_zero(stencil_unit);
    levels.build(exact, 1 / stencil_unit);

    const Level finest = levels[0];
    const real unit = unless_zero(reduced(points, Largest(), [&](int i) { return fabs(source[i]); }));
    real norm = sqrt(reduced(points, Sum(), [&](int i) {
      const real left = source[i] / unit;
      finest[SOURCE][finest.index(shape.point(i))] = residual[i] = left;
      solution[i] = direction[i] = 0;
      return left * left;
    }));
    const real size = unless_zero(norm);

    real cycle_scale = 1, last_energy = 1, last_step = 1 / real(0);
    int iterations = 0;
    for (; Stopping{tols[own], allowed_steps[own], limits[own]}.unfinished(norm / size, last_step, iterations);
         ++iterations) {
      levels.v_cycle();
      const int padded = finest.padded.size();
      const real energy = reduced(padded, Sum(), [&](int i) { return finest[SOURCE][i] * finest.u[i]; }) / cycle_scale;
      const float turn = energy / last_energy;
      pass(shape, [&](Point p) {
        float& u = finest.u[finest.index(p)];
        u = direction[p.index] = u + turn * direction[p.index];
      });
      const float curvature = reduced(padded, Sum(), [&](int i) { return finest.energy(i); });
      cycle_scale = 1 / norm, last_energy = energy;
      Advance move = {exact, direction, solution, residual, energy / curvature / stencil_unit};
      pass(shape, [&](Point p) { finest[SOURCE][finest.index(p)] = cycle_scale * move(p); });
      norm = sqrt(reduce_block(move.squares, Sum()));
      last_step = reduce_block(move.largest_move, Largest()) / reduce_block(move.largest_value, Largest());
    }

    const real misfit = reduced(points, Sum(), [&](int i) {
      const real left = source[i] / unit - exact.image(solution, shape.point(i));
      return left * left;
    });
    pass(points, [&](int i) { solution[i] *= unit; });
    if (threadIdx.x == 0) {
      counts[member] = iterations, misfits[member] = sqrt(misfit) / size;
      last_steps[member] = norm / size <= real(NEGLIGIBLE) ? 0 : last_step;
    }
  }
}
