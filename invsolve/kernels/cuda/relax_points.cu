// One relaxation step on a 3D grid, a thread for each point that the step updates.
//
// Steps are numbered as in relax_tiles.cu. Here each is a pass over memory.
//
// Defined by the caller: what points.cuh needs, REAL, ORDER and UNIFORM.

#include "points.cuh"

using real = REAL;
enum Order { JACOBI, LEXICOGRAPHIC, RED_BLACK };

#if UNIFORM
using Coefficient = double;
__device__ real at(Coefficient constant, word) { return constant; }
#else
using Coefficient = const real*;
__device__ real at(Coefficient values, word index) { return values[index]; }
#endif

// Gauss-Seidel works in place: `out` is `in`. Each row of the grid gets `slots` threads.
extern "C" __global__ void relax_points(
    real* out, const real* in, const real* __restrict__ source, Coefficient gain, Coefficient z_face,
    Coefficient y_face, Coefficient x_face, word batch, word nz, word ny, word nx, word sharing, word sweeps,
    word reverse, double damping, word slots, word step) {
  const Shape shape(nz, ny, nx);
  const Share share(batch);
  out += share.start(shape), in += share.start(shape), source += share.start(shape);
  const Coefficient faces[3] = {z_face, y_face, x_face};
  const word stencil = share.member / unsigned(sharing);
  share.each_point(Shape(nz, ny, slots), [&](Point slot) {
    int z = slot.at[0], y = slot.at[1], x = slot.at[2];
    if (ORDER == RED_BLACK) x = 2 * x + ((int(step + reverse) + z + y) & 1);
    if (ORDER == LEXICOGRAPHIC) {
      const int front = int(step) - z - y;  // where this row's first sweep has got to
      const int sweep = x + max(0, (front - int(nx) + 2) / 2);
      if (sweep >= sweeps) return;
      x = front - 2 * sweep;
      if (reverse) z = nz - 1 - z, y = ny - 1 - y, x = nx - 1 - x;
    }
    if (x < 0 || x >= shape.count[2]) return;

    const Point p = shape.point(z, y, x);
    real total = source[p.index];
    EACH_AXIS(axis) EACH(side, 2) {
      const real face = at(faces[axis], stencil * shape.faces(axis).size() + shape.face(p, axis, side));
      total += face * shape.neighbour(in, p, axis, side);
    }
    total *= at(gain, stencil * shape.size() + p.index);
    out[p.index] = total + (ORDER == JACOBI ? real(1 - damping) * in[p.index] : real(0));
  });
}
