// Which points a step of relaxation updates, for kernels that take one step at a time.
//
// Defined by the caller: what points.cuh needs, and ORDER.

#include "points.cuh"

enum Order { JACOBI, LEXICOGRAPHIC, RED_BLACK };

// Steps are numbered as in relax_tiles.cu. In each, a row of the grid has some slots, and a slot one point or none.
struct Steps {
  Shape shape;
  int sweeps, reverse;

  __device__ int count() const {
    const int fronts = shape.count[0] + shape.count[1] + shape.count[2] - 2;
    return ORDER == JACOBI ? sweeps : 2 * sweeps + (ORDER == LEXICOGRAPHIC ? fronts - 2 : 0);
  }
  __device__ Shape slots() const {
    const int nx = shape.count[2], half = (nx + 1) / 2;
    return {shape.count[0], shape.count[1], ORDER == JACOBI ? nx : ORDER == RED_BLACK ? half : min(sweeps, half)};
  }
  template <class Visit>
  __device__ void visit(int step, Point slot, Visit update) const {
    const int nz = shape.count[0], ny = shape.count[1], nx = shape.count[2];
    int z = slot.at[0], y = slot.at[1], x = slot.at[2];
    if (ORDER == RED_BLACK) x = 2 * x + ((step + reverse + z + y) & 1);
    if (ORDER == LEXICOGRAPHIC) {
      const int front = step - z - y;  // where this row's first sweep has got to
      const int sweep = x + max(0, (front - nx + 2) / 2);
      if (sweep >= sweeps) return;
      x = front - 2 * sweep;
      if (reverse) z = nz - 1 - z, y = ny - 1 - y, x = nx - 1 - x;
    }
    if (x >= 0 && x < nx) update(shape.point(z, y, x));
  }
};
