// A batch of small solves in one launch. A block takes a whole solve, hierarchy and all, with barriers between its
// passes. It follows solve.py and cycle.py, and its workspace stays in the caches.
//
// Defined by the caller: what the headers need, SWEEPS (even), SLOWNESS and NEGLIGIBLE.

#include "coarsest.cuh"
#include "levels.cuh"
#include "steps.cuh"
#include "vectors.cuh"

// A level's arrays lie one after another. Only the finest has a direction.
enum Array { FACES, LEAK = 3, GAIN, SOURCE, U, SPARE, DIRECTION };

// As small.py writes it. `tables` and `shares` say where those of the next coarsening begin.
struct Layout { int count[3], start, room, tables[3], shares[3]; };

struct Level {
  Shape shape;
  float* arrays;
  int room;

  __device__ float* operator[](int array) const { return arrays + array * room; }
  __device__ Stencil<float> stencil() const { return {{(*this)[0], (*this)[1], (*this)[2]}, (*this)[LEAK], shape}; }
};

template <class Visit>
__device__ void pass(Shape shape, Visit&& visit) {
#pragma unroll 1
  for (unsigned index = threadIdx.x; index < shape.size(); index += THREADS) visit(shape.point(index));
  __syncthreads();
}

template <class Combine, class Value>
__device__ auto reduced(Shape shape, Combine combine, Value value) {
  decltype(value(Point())) total = 0;
  pass(shape, [&](Point p) { total = combine(total, value(p)); });
  return reduce_block(total, combine);
}

__device__ real unless_zero(real size) { return size == 0 ? 1 : size; }

struct Hierarchy {
  const Layout* layouts;
  const int* all_tables;
  const float* all_shares;
  float* workspace;
  double* inverse;
  int coarsest;
  float damping;

  __device__ Level operator[](int n) const {
    const Layout& own = layouts[n];
    return {{own.count[0], own.count[1], own.count[2]}, workspace + own.start, own.room};
  }
  __device__ Tables tables(int n) const {
    const int* starts = layouts[n].tables;
    return {{all_tables + starts[0], all_tables + starts[1], all_tables + starts[2]}};
  }

  // Returns the unit of the stencil that it holds.
  __device__ real build(const Stencil<real>& exact) const {
    const real unit = unless_zero(reduced(exact.shape, Largest(), [&](Point p) {
      real largest = 0;
      EACH_AXIS(axis) EACH(side, 2) largest = Largest()(largest, exact.face(p, axis, side));
      return largest;
    }));
    const Level finest = (*this)[0];
    each_array([&](int array, int crossed) {
      const real *values = array == LEAK ? exact.leaks : exact.faces[crossed], scale = 1 / unit;
      pass(finest.shape.faces(crossed), [&](Point p) { finest[array][p.index] = values[p.index] * scale; });
    });
    for (int n = 0; n < coarsest; ++n) {
      const Level fine = (*this)[n], coarse = (*this)[n + 1];
      const Tables merging = tables(n);
      pass(fine.shape, [&](Point p) { fine[GAIN][p.index] = fine.stencil().gain(p, damping); });
      each_array([&](int array, int crossed) {
        const float* shares = all_shares + layouts[n].shares[max(crossed, 0)];
        pass(coarse.shape.faces(crossed), [&](Point p) {
          coarse[array][p.index] = coarse_value(fine.shape.faces(crossed), merging, fine[array], shares, crossed, p);
        });
      });
    }
    invert((*this)[coarsest].stencil(), inverse);
    return unit;
  }

  // From the finest level's SOURCE to its U, which must start as zero.
  __device__ void v_cycle() const {
    for (int n = 0; n < coarsest; ++n) {
      const Level fine = (*this)[n], coarse = (*this)[n + 1];
      const Tables merging = tables(n);
      relax(fine, false);
      pass(coarse.shape, [&](Point p) {
        coarse[SOURCE][p.index] = coarse_residual(fine.stencil(), merging, fine[SOURCE], fine[U], p);
        coarse[U][p.index] = 0;
      });
    }
    const Level last = (*this)[coarsest];
    apply_inverse(inverse, last[SOURCE], last[U], last.shape.size());
    __syncthreads();
    for (int n = coarsest - 1; n >= 0; --n) {
      const Level fine = (*this)[n], coarse = (*this)[n + 1];
      const Tables merging = tables(n);
      pass(fine.shape, [&](Point p) { fine[U][p.index] += coarse[U][merging.parent(coarse.shape, p)]; });
      relax(fine, true);
    }
  }

  template <class Visit>
  __device__ static void each_array(Visit visit) {
    EACH_AXIS(axis) visit(FACES + axis, axis);
    if (LEAKY) visit(LEAK, -1);
  }

  __device__ void relax(Level level, bool reverse) const {
    const Steps steps = {level.shape, SWEEPS, reverse};
    const Stencil<float> stencil = level.stencil();
#pragma unroll 1
    for (int step = 0; step < steps.count(); ++step) {
      const float* in = level[ORDER == JACOBI && step % 2 ? SPARE : U];
      float* out = level[ORDER == JACOBI && step % 2 == 0 ? SPARE : U];
      pass(steps.slots(), [&](Point slot) {
        steps.visit(step, slot, [&](Point p) {
          float total = level[SOURCE][p.index];
          EACH_AXIS(axis) EACH(side, 2) total += stencil.face(p, axis, side) * level.shape.neighbour(in, p, axis, side);
          out[p.index] = level[GAIN][p.index] * total + (ORDER == JACOBI ? (1 - damping) * in[p.index] : 0);
        });
      });
    }
  }
};

// As `Stopping` in kernels/multigrid.py.
struct Stopping {
  real tol, step;
  int max_iterations;

  __device__ bool unfinished(real residual, real last_step, int iterations) const {
    const bool settled = last_step <= step && last_step * iterations * iterations <= real(SLOWNESS) * tol;
    return (residual > tol || !settled) && residual > real(NEGLIGIBLE) && iterations < max_iterations;
  }
};

// The last three buffers are workspace, with a part for each block.
extern "C" __global__ void __launch_bounds__(THREADS, 1024 / THREADS) solve_small(
    const Layout* __restrict__ layouts, const int* __restrict__ tables, const float* __restrict__ shares,
    STENCIL_ARGUMENTS(real), const real* __restrict__ sources, const real* __restrict__ tols,
    const real* __restrict__ allowed_steps, const int* __restrict__ limits, real* solutions, int* counts,
    real* misfits, real* last_steps, real* residuals, double* inverses, float* workspaces, word coarsest, word room,
    word batch, word sharing, double damping) {
  const Hierarchy levels = {layouts, tables, shares, workspaces + blockIdx.x * room,
                            inverses + blockIdx.x * COARSEST_POINTS * COARSEST_POINTS, int(coarsest), float(damping)};
  const Level finest = levels[0];
  const Shape shape = finest.shape;
  const auto [nz, ny, nx] = shape.count;
  real* residual = residuals + word(blockIdx.x) * shape.size();
  float* direction = finest[DIRECTION];

  for (word member = blockIdx.x; member < batch; member += gridDim.x) {
    const auto exact = GIVEN_STENCIL(real, member);
    const int own = unsigned(member) / unsigned(sharing);
    const Stopping stopping = {tols[own], allowed_steps[own], limits[own]};
    const real* source = sources + member * shape.size();
    real* solution = solutions + member * shape.size();

    const real stencil_unit = levels.build(exact);
    const real unit = unless_zero(reduced(shape, Largest(), [&](Point p) { return fabs(source[p.index]); }));
    real norm = sqrt(reduced(shape, Sum(), [&](Point p) {
      const real left = source[p.index] / unit;
      finest[SOURCE][p.index] = residual[p.index] = left;
      solution[p.index] = direction[p.index] = finest[U][p.index] = 0;
      return left * left;
    }));
    const real size = unless_zero(norm);

    real cycle_scale = 1, last_energy = 1, last_step = 1 / real(0);
    int iterations = 0;
    for (; stopping.unfinished(norm / size, last_step, iterations); ++iterations) {
      levels.v_cycle();
      const real energy =
          reduced(shape, Sum(), [&](Point p) { return finest[SOURCE][p.index] * finest[U][p.index]; }) / cycle_scale;
      const float turn = energy / last_energy;
      pass(shape, [&](Point p) {
        direction[p.index] = finest[U][p.index] + turn * direction[p.index];
        finest[U][p.index] = 0;
      });
      const float curvature = reduced(shape, Sum(), [&](Point p) { return finest.stencil().energy(direction, p); });
      cycle_scale = 1 / norm, last_energy = energy;
      const real step = energy / curvature / stencil_unit;
      Advance move = {exact, direction, solution, residual, finest[SOURCE], step, cycle_scale};
      pass(shape, move);
      norm = sqrt(reduce_block(move.squares, Sum()));
      last_step = reduce_block(move.largest_move, Largest()) / reduce_block(move.largest_value, Largest());
    }

    const real misfit = reduced(shape, Sum(), [&](Point p) {
      const real left = source[p.index] / unit - exact.image(solution, p);
      return left * left;
    });
    pass(shape, [&](Point p) { solution[p.index] *= unit; });
    if (threadIdx.x == 0) {
      counts[member] = iterations, misfits[member] = sqrt(misfit) / size;
      last_steps[member] = norm / size <= real(NEGLIGIBLE) ? 0 : last_step;
    }
  }
}
