// The exact solve on the coarsest level, by one block.
//
// Defined by the caller: what points.cuh needs, COARSEST_POINTS, and THREADS (of a block that inverts).

#include "points.cuh"

__device__ double matrix_entry(const Stencil<float>& stencil, int i, int j) {
  if (i >= stencil.shape.size() || j >= stencil.shape.size()) return 0;
  const Point p = stencil.shape.point(min(i, j));
  double entry = i == j ? stencil.leak(p) : 0;
  EACH_AXIS(axis) {
    const bool linked = max(i, j) == p.index + stencil.shape.stride(axis) && p.at[axis] + 1 < stencil.shape.count[axis];
    if (i == j) entry += double(stencil.face(p, axis, 0)) + stencil.face(p, axis, 1);
    if (linked) entry -= stencil.face(p, axis, 1);
  }
  return entry;
}

// Gauss-Jordan elimination in float64, with the matrix in one block's registers.
__device__ void invert(const Stencil<float>& stencil, double* inverse) {
  constexpr int WARPS = THREADS / LANES;
  constexpr int ROWS = (COARSEST_POINTS + WARPS - 1) / WARPS, COLUMNS = (COARSEST_POINTS + LANES - 1) / LANES;
  const int size = stencil.shape.size();
  __shared__ double pivot_row[LANES * COLUMNS], pivot_column[WARPS * ROWS];
  double entries[ROWS][COLUMNS];
#define EACH_ENTRY EACH(a, ROWS) EACH(b, COLUMNS) if (const int i = warp() + WARPS * a, j = lane() + LANES * b; true)
  EACH_ENTRY entries[a][b] = matrix_entry(stencil, i, j);
  for (int k = 0; k < size; ++k) {
    EACH_ENTRY {
      if (i == k) pivot_row[j] = entries[a][b];
      if (j == k) pivot_column[i] = entries[a][b];
    }
    __syncthreads();
    const double scale = pivot_row[k] != 0 ? 1 / pivot_row[k] : 0;  // zero at a point that is no unknown
    EACH_ENTRY {
      const double scaled = j == k ? scale : scale * pivot_row[j];
      entries[a][b] = i == k ? scaled : (j == k ? 0 : entries[a][b]) - pivot_column[i] * scaled;
    }
    __syncthreads();
  }
  EACH_ENTRY if (i < size && j < size) inverse[i * size + j] = entries[a][b];
}

// The inverse is symmetric, so its rows serve as columns.
__device__ void apply_inverse(const double* inverse, const float* source, float* u, int size) {
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    double total = 0;
#pragma unroll 16
    for (int j = 0; j < size; ++j) total += inverse[j * size + i] * source[j];
    u[i] = total;
  }
}
