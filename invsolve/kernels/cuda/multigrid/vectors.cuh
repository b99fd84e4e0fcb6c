// The step of conjugate gradients, a point at a time.
//
// The solution, the residual and the operator that links them are in REAL. The search direction is in
// float32: its rounding makes it a slightly different direction, along which the step is still exact.

#include "points.cuh"

using real = REAL;

// Steps along the direction, and gives the new residual.
// It gathers the residual's squares, and the peaks of the step and the solution.
struct Advance {
  const Stencil<real>& stencil;
  const float* direction;
  real *solution, *residual;
  real step, squares = 0, largest_move = 0, largest_value = 0;

  __device__ real operator()(Point p) {
    const real move = step * direction[p.index], value = solution[p.index] + move;
    const real left = residual[p.index] - step * stencil.image(direction, p);
    solution[p.index] = value, residual[p.index] = left;
    squares += left * left;
    largest_move = Largest()(largest_move, fabs(move)), largest_value = Largest()(largest_value, fabs(value));
    return left;
  }
};
