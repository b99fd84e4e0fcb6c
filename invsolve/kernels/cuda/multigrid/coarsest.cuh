// The exact solve on the coarsest level, by one block.
//
// Defined by the caller: what points.cuh needs, COARSEST_POINTS, and THREADS (a power of 2).

#include "points.cuh"

// A warp takes every WARPS-th row of the matrix, and a lane every LANES-th column.
constexpr int WARPS = THREADS / LANES;
constexpr int ROWS = (COARSEST_POINTS + WARPS - 1) / WARPS, COLUMNS = (COARSEST_POINTS + LANES - 1) / LANES;
#define EACH_ROW EACH(a, ROWS) if (const int i = warp() + WARPS * a; true)
#define EACH_COLUMN EACH(b, COLUMNS) if (const int j = lane() + LANES * b; true)

template <class AnyStencil>
__device__ double matrix_entry(const AnyStencil& stencil, int i, int j) {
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

// Gauss-Jordan elimination in float64, in registers. Two copies of the pivots take turns, so one barrier is enough.
template <class AnyStencil>
__device__ void invert(const AnyStencil& stencil, double* inverse) {
  const int size = stencil.shape.size();
  __shared__ double pivot_rows[2][LANES * COLUMNS], pivot_columns[2][WARPS * ROWS], scales[2];
  for (int entry = threadIdx.x; entry < size * size; entry += THREADS) {
    const int i = quotient(entry, size);
    inverse[entry] = matrix_entry(stencil, i, entry - i * size);
  }
  __syncthreads();
  double entries[ROWS][COLUMNS];
  EACH_ROW EACH_COLUMN entries[a][b] = i < size && j < size ? inverse[i * size + j] : 0;
  EACH(pivot_a, ROWS) for (int k = WARPS * pivot_a; k < min(WARPS * (pivot_a + 1), size); ++k) {
    // The pivot's row and column are taken out. With 1 and -1 in its own place, one update then serves every entry.
    const int pivot_b = WARPS * pivot_a / LANES;
    double *row = pivot_rows[k % 2], *column = pivot_columns[k % 2];
    const bool in_row = warp() == k % WARPS, in_column = lane() == k % LANES;
    const double pivot = entries[pivot_a][pivot_b];
    if (in_row) EACH_COLUMN row[j] = entries[pivot_a][b], entries[pivot_a][b] = 0;
    if (in_column) EACH_ROW column[i] = entries[a][pivot_b], entries[a][pivot_b] = 0;
    if (in_row && in_column) row[k] = 1, column[k] = -1, scales[k % 2] = pivot ? 1 / pivot : 0;  // 0 for no unknown
    __syncthreads();
    EACH_COLUMN {
      const double scaled = scales[k % 2] * row[j];
      EACH_ROW entries[a][b] -= column[i] * scaled;
    }
  }
  EACH_ROW EACH_COLUMN if (i < size && j < size) inverse[i * size + j] = entries[a][b];
}

template <class Source, class Store>
__device__ void apply_inverse(const double* inverse, int size, Source source, Store store) {
  double totals[ROWS] = {};
  EACH_COLUMN if (j < size) {
    const double value = source(j);
    EACH_ROW totals[a] += inverse[min(i, size - 1) * size + j] * value;
  }
  EACH_ROW if (i < size) {
    const double total = reduce_warp(totals[a], Sum());
    if (lane() == 0) store(i, total);
  }
}
