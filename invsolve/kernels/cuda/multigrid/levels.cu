// Builds the levels of the multigrid hierarchy, and moves fields between them.

#include "coarsest.cuh"
#include "levels.cuh"

// The shapes are those of the arrays, and the batch is of stencils.
extern "C" __global__ void coarsen(
    TABLE_ARGUMENTS, const float* __restrict__ values, const float* __restrict__ shares,
    float* __restrict__ merged, word crossed, word nz, word ny, word nx, word coarse_nz, word coarse_ny,
    word coarse_nx, word batch) {
  const Shape fine(nz, ny, nx), coarse(coarse_nz, coarse_ny, coarse_nx);
  const Share share(batch);
  values += share.start(fine), merged += share.start(coarse);
  share.each_point(coarse, [&](Point p) {
    merged[p.index] = coarse_value(fine, GIVEN_TABLES, values, shares, crossed, p);
  });
}

extern "C" __global__ void find_gains(
    STENCIL_ARGUMENTS(float), float* __restrict__ gains, double damping, word nz, word ny, word nx, word batch,
    word sharing) {
  const Share share(batch);
  const auto stencil = GIVEN_STENCIL(float, share.member);
  gains += share.start(stencil.shape);
  share.each_point(stencil.shape, [&](Point p) { gains[p.index] = gain(stencil, p, damping); });
}

extern "C" __global__ void restrict_residual(
    TABLE_ARGUMENTS, STENCIL_ARGUMENTS(float), const float* __restrict__ source, const float* __restrict__ u,
    float* __restrict__ coarse_source, word coarse_nz, word coarse_ny, word coarse_nx, word nz, word ny, word nx,
    word batch, word sharing) {
  const Share share(batch);
  const auto stencil = GIVEN_STENCIL(float, share.member);
  const Tables tables GIVEN_TABLES;
  const Shape coarse(coarse_nz, coarse_ny, coarse_nx);
  source += share.start(stencil.shape), u += share.start(stencil.shape), coarse_source += share.start(coarse);
  share.each_point(coarse, [&](Point p) {
    coarse_source[p.index] =
        tables.sum(stencil.shape, p, [&](Point part) { return source[part.index] - stencil.image(u, part); });
  });
}

// Restricts a field that is zero at the black points. It holds only the red ones.
extern "C" __global__ void restrict_red(
    TABLE_ARGUMENTS, const float* __restrict__ red, float* __restrict__ coarse_source, word coarse_nz,
    word coarse_ny, word coarse_nx, word nz, word ny, word half_nx, word batch) {
  const Tables tables GIVEN_TABLES;
  const Shape packed(nz, ny, half_nx), coarse(coarse_nz, coarse_ny, coarse_nx);
  const Share share(batch);
  red += share.start(packed), coarse_source += share.start(coarse);
  share.each_point(coarse, [&](Point p) {
    coarse_source[p.index] = tables.sum_of_red(packed, p, [&](Point part) {
      return red[packed.point(part.at[0], part.at[1], part.at[2] / 2).index];
    });
  });
}

extern "C" __global__ void add_correction(
    TABLE_ARGUMENTS, const float* __restrict__ correction, float* __restrict__ u, word coarse_nz, word coarse_ny,
    word coarse_nx, word nz, word ny, word nx, word batch) {
  const Tables tables GIVEN_TABLES;
  const Shape fine(nz, ny, nx), coarse(coarse_nz, coarse_ny, coarse_nx);
  const Share share(batch);
  u += share.start(fine), correction += share.start(coarse);
  share.each_point(fine, [&](Point p) { u[p.index] += correction[tables.parent(coarse, p).index]; });
}

// A block for each stencil.
extern "C" __global__ void __launch_bounds__(THREADS) invert_coarsest(
    STENCIL_ARGUMENTS(float), double* __restrict__ inverse, word nz, word ny, word nx, word sharing) {
  const auto stencil = GIVEN_STENCIL(float, blockIdx.x);
  invert(stencil, inverse + word(blockIdx.x) * stencil.shape.size() * stencil.shape.size());
}

// A block for each member.
extern "C" __global__ void __launch_bounds__(THREADS) solve_coarsest(
    const double* __restrict__ inverse, const float* __restrict__ source, float* __restrict__ u, word size,
    word sharing) {
  const word start = blockIdx.x * size;
  apply_inverse(inverse + blockIdx.x / unsigned(sharing) * size * size, size,
                [&](int j) { return source[start + j]; }, [&](int i, float value) { u[start + i] = value; });
}
