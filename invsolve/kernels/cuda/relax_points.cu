// One relaxation step on a 3D grid, a thread for each point that the step updates.
//
// Defined by the caller: what steps.cuh needs, REAL and UNIFORM.

#include "steps.cuh"

using real = REAL;

#if UNIFORM
using Coefficient = double;
__device__ real at(Coefficient constant, word) { return constant; }
#else
using Coefficient = const real*;
__device__ real at(Coefficient values, word index) { return values[index]; }
#endif

// Gauss-Seidel works in place: `out` is `in`.
extern "C" __global__ void relax_points(
    real* out, const real* in, const real* __restrict__ source, Coefficient gain, Coefficient z_face,
    Coefficient y_face, Coefficient x_face, word batch, word nz, word ny, word nx, word sharing, word sweeps,
    word reverse, double damping, word step) {
  const Shape shape(nz, ny, nx);
  const Steps steps = {shape, int(sweeps), int(reverse)};
  const Share share(batch);
  out += share.start(shape), in += share.start(shape), source += share.start(shape);
  const Coefficient faces[3] = {z_face, y_face, x_face};
  const word stencil = share.member / unsigned(sharing);
  share.each_point(steps.slots(), [&](Point slot) {
    steps.visit(step, slot, [&](Point p) {
      real total = source[p.index];
      EACH_AXIS(axis) EACH(side, 2) {
        const real face = at(faces[axis], stencil * shape.faces(axis).size() + shape.face(p, axis, side));
        total += face * shape.neighbour(in, p, axis, side);
      }
      total *= at(gain, stencil * shape.size() + p.index);
      out[p.index] = total + (ORDER == JACOBI ? real(1 - damping) * in[p.index] : real(0));
    });
  });
}
