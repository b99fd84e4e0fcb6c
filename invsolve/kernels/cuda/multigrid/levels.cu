// Builds the levels of the multigrid hierarchy, and moves fields between them. All in float32.
//
// Each does what `solvers.coarsening` and `solvers.multigrid` specify.

#include "points.cuh"

// `Merging.table` for each axis: the first fine point of each coarse one and their end, then each fine one's parent.
#define TABLE_ARGUMENTS \
  const int* __restrict__ z_table, const int* __restrict__ y_table, const int* __restrict__ x_table
#define GIVEN_TABLES {{z_table, y_table, x_table}}
struct Tables { const int* along[3]; };

// Visits the fine points that make up a coarse one. Along the axis that a face crosses, the one fine face.
template <class Visit>
__device__ void each_merged(Shape fine, Tables tables, Point p, int crossed, Visit visit) {
  int first[3] = {}, count[3] = {1, 1, 1};
  EACH_AXIS(axis) {
    first[axis] = tables.along[axis][p.at[axis]];
    count[axis] = axis == crossed ? 1 : tables.along[axis][p.at[axis] + 1] - first[axis];
  }
  EACH(z, 2) EACH(y, 2) EACH(x, 2) {
    if (z < count[0] && y < count[1] && x < count[2]) visit(fine.point(first[0] + z, first[1] + y, first[2] + x));
  }
}

// The faces that cross one axis, or with `crossed` = -1 the leaks. The shapes are those of the arrays.
// `shares` are those of `Merging`.
extern "C" __global__ void coarsen(
    TABLE_ARGUMENTS, const float* __restrict__ values, const float* __restrict__ shares,
    float* __restrict__ merged, word crossed, word nz, word ny, word nx, word coarse_nz, word coarse_ny,
    word coarse_nx, word batch) {
  const Tables tables GIVEN_TABLES;
  const Shape fine(nz, ny, nx), coarse(coarse_nz, coarse_ny, coarse_nx);
  Share(batch).each_point(coarse, [&](Point p) {
    const auto sum = [&](int offset) {
      float total = 0;
      each_merged(fine, tables, p, crossed, [&](Point part) { total += values[part.index + offset]; });
      return total;
    };
    const float middle = sum(0);
    float weakening = 1;
    EACH_AXIS(axis) if (axis == crossed) {
      weakening = shares[3 * p.at[axis] + 1];
      EACH(side, 2) if (const float share = shares[3 * p.at[axis] + 2 * side]; share > 0) {
        const float beside = sum((2 * side - 1) * fine.stride(axis));
        if (beside > 0) weakening = min(weakening + share * middle / beside, float(MOST_WEAKENING));
      }
    }
    merged[p.index] = middle / weakening;
  });
}

extern "C" __global__ void find_gains(
    STENCIL_ARGUMENTS(float), float* __restrict__ gains, double damping, word nz, word ny, word nx, word batch) {
  const Stencil<float> stencil GIVEN_STENCIL;
  Share(batch).each_point(stencil.shape, [&](Point p) {
    const float diagonal = stencil.diagonal(p);
    gains[p.index] = diagonal == 0 ? 0 : float(damping) / diagonal;
  });
}

extern "C" __global__ void restrict_residual(
    TABLE_ARGUMENTS, STENCIL_ARGUMENTS(float), const float* __restrict__ source, const float* __restrict__ u,
    float* __restrict__ coarse_source, word nz, word ny, word nx, word coarse_nz, word coarse_ny, word coarse_nx,
    word batch) {
  const Stencil<float> stencil GIVEN_STENCIL;
  const Tables tables GIVEN_TABLES;
  const Shape coarse(coarse_nz, coarse_ny, coarse_nx);
  const Share share(batch);
  const word start = share.start(stencil.shape);
  share.each_point(coarse, [&](Point p) {
    float total = 0;
    each_merged(stencil.shape, tables, p, -1, [&](Point part) {
      total += source[start + part.index] - stencil.image(u + start, part);
    });
    coarse_source[share.start(coarse) + p.index] = total;
  });
}

extern "C" __global__ void add_correction(
    TABLE_ARGUMENTS, const float* __restrict__ correction, float* __restrict__ u, word coarse_nz, word coarse_ny,
    word coarse_nx, word nz, word ny, word nx, word batch) {
  const Tables tables GIVEN_TABLES;
  const Shape fine(nz, ny, nx), coarse(coarse_nz, coarse_ny, coarse_nx);
  const Share share(batch);
  share.each_point(fine, [&](Point p) {
    int at[3] = {};
    EACH_AXIS(axis) at[axis] = tables.along[axis][coarse.count[axis] + 1 + p.at[axis]];
    const Point parent = coarse.point(at[0], at[1], at[2]);
    u[share.start(fine) + p.index] += correction[share.start(coarse) + parent.index];
  });
}

// One block of SIDE x SIDE threads holds the coarsest level's matrix, SPAN x SPAN entries a thread.
constexpr int SIDE = 16, SPAN = (COARSEST_POINTS + SIDE - 1) / SIDE;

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

// Gauss-Jordan elimination in place, in float64.
extern "C" __global__ void invert_coarsest(
    STENCIL_ARGUMENTS(float), double* __restrict__ inverse, word nz, word ny, word nx) {
  const Stencil<float> stencil GIVEN_STENCIL;
  const int size = stencil.shape.size(), i0 = threadIdx.x / SIDE, j0 = threadIdx.x % SIDE;
  __shared__ double pivot_row[SIDE * SPAN], pivot_column[SIDE * SPAN];
  double entries[SPAN][SPAN];
#define EACH_ENTRY EACH(a, SPAN) EACH(b, SPAN) if (const int i = i0 + SIDE * a, j = j0 + SIDE * b; true)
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

// A block for each member. The inverse is symmetric, so its rows serve as columns.
extern "C" __global__ void solve_coarsest(
    const double* __restrict__ inverse, const float* __restrict__ source, float* __restrict__ u, word size) {
  for (int i = threadIdx.x; i < size; i += blockDim.x) {
    double total = 0;
#pragma unroll 16
    for (int j = 0; j < size; ++j) total += inverse[j * size + i] * source[blockIdx.x * size + j];
    u[blockIdx.x * size + i] = total;
  }
}
