// The two legs of a red-black V-cycle on a 2D level, each in one pass over memory, in float32.
//
// Defined by the caller: what tile.cuh needs, LEAKY, and SWEEPS. The next level must merge every pair both ways.

#include "tile.cuh"

constexpr int HALO = 2 * SWEEPS, CORE_HEIGHT = TILE_HEIGHT - 2 * HALO, CORE_WIDTH = TILE_WIDTH - 2 * HALO;

// Neighbouring blocks take the same tile of different members, so that they find the stencil in the cache.
struct Place {
  int member, tile, tiles;
  Patch patch, parents;
  word stencil, start, coarse_start;

  __device__ Place(int ny, int nx, int batch, int sharing)
      : member(blockIdx.x % batch), tile(blockIdx.x / batch), tiles(gridDim.x / batch), stencil(member / sharing) {
    const int across = (nx + CORE_WIDTH - 1) / CORE_WIDTH;
    patch = {tile / across * CORE_HEIGHT - HALO + warp() * ROWS, tile % across * CORE_WIDTH - HALO + lane() * COLUMNS,
             ny, nx};
    parents = {patch.y / 2, patch.x / 2, (ny + 1) / 2, (nx + 1) / 2};
    start = word(member) * ny * nx, coarse_start = word(member) * parents.ny * parents.nx;
  }
  __device__ bool owns(int r, int c) const {
    const unsigned y = warp() * ROWS + r - HALO, x = lane() * COLUMNS + c - HALO;
    return y < CORE_HEIGHT && x < CORE_WIDTH && patch.inside(r, c);
  }
};

// Working the gains out here is quicker than reading them.
__device__ void load_level(Coefficients& level, const real* source, const real* y_faces, const real* x_faces,
                           const real* leaks, Place place) {
  const Patch patch = place.patch;
  load(level.source, source + place.start, patch);
  level.load_faces(y_faces, x_faces, place.stencil, patch);
  if (LEAKY) load(level.gain, leaks, patch);
  EACH(r, ROWS) EACH(c, COLUMNS) {
    const real diagonal = level.y_face[r][c] + level.y_face[r + 1][c] + level.x_face[r][c] + level.x_face[r][c + 1] +
                          (LEAKY ? level.gain[r][c] : 0);
    level.gain[r][c] = diagonal != 0 && patch.inside(r, c) ? __fdividef(1, diagonal) : 0;
  }
}

template <int COLOUR>
__device__ void half_sweep(real (&u)[ROWS][COLUMNS], const Coefficients& level) {
  update<COLOUR>(u, [&](int r, int c, Around around) { return level.relaxed(r, c, around); });
  share_edges<COLOUR>(u);
}

// Smooths from zero, and restricts the residual.
extern "C" __global__ void __launch_bounds__(WARPS * LANES, BLOCKS_PER_SM) descend(
    const real* __restrict__ y_faces, const real* __restrict__ x_faces, const real* __restrict__ leaks,
    const real* __restrict__ source, real* __restrict__ out, real* __restrict__ coarse_source, word ny, word nx,
    word batch, word sharing) {
  const Place place(ny, nx, batch, sharing);
  if (LEAKY) leaks += place.stencil * ny * nx;
  Coefficients level;
  load_level(level, source, y_faces, x_faces, leaks, place);
  real u[ROWS][COLUMNS];
  EACH(r, ROWS) EACH(c, COLUMNS) u[r][c] = has_colour(r, c, 0) ? level.gain[r][c] * level.source[r][c] : 0;
  start_sharing(u);
  EACH(sweep, SWEEPS) {
    if (sweep > 0) half_sweep<0>(u, level);
    half_sweep<1>(u, level);
  }
  store(out + place.start, u, place.patch, [&](int r, int c) { return place.owns(r, c); });

  // u becomes the residual. Differences come first, so that what leaves a point enters its neighbour exactly.
  update<BOTH_COLOURS>(u, [&](int r, int c, Around around) -> real {
    const bool inside = place.patch.inside(r, c);
    const real here = around.here, leak = LEAKY && inside ? leaks[place.patch.index(r, c)] : 0;
    const real image = leak * here + level.y_face[r][c] * (here - around.below) +
                       level.y_face[r + 1][c] * (here - around.above) + level.x_face[r][c] * (here - around.west) +
                       level.x_face[r][c + 1] * (here - around.east);
    return inside ? level.source[r][c] - image : 0;
  });
  EACH(r, ROWS / 2) EACH(c, COLUMNS / 2) {
    const real total = u[2 * r][2 * c] + u[2 * r][2 * c + 1] + u[2 * r + 1][2 * c] + u[2 * r + 1][2 * c + 1];
    if (place.owns(2 * r, 2 * c)) coarse_source[place.coarse_start + place.parents.index(r, c)] = total;
  }
}

// Adds the coarse correction and smooths in the opposite order. Each block sums source x answer over its core.
extern "C" __global__ void __launch_bounds__(WARPS * LANES, BLOCKS_PER_SM) ascend(
    const real* __restrict__ y_faces, const real* __restrict__ x_faces, const real* __restrict__ leaks,
    const real* __restrict__ source, const real* __restrict__ in, const real* __restrict__ correction,
    real* __restrict__ out, real* __restrict__ sums, word ny, word nx, word batch, word sharing) {
  const Place place(ny, nx, batch, sharing);
  if (LEAKY) leaks += place.stencil * ny * nx;
  real u[ROWS][COLUMNS], coarse[ROWS / 2][COLUMNS / 2];
  load(u, in + place.start, place.patch);
  EACH(r, ROWS / 2) EACH(c, COLUMNS / 2) {
    coarse[r][c] = place.parents.inside(r, c) ? correction[place.coarse_start + place.parents.index(r, c)] : 0;
  }
  Coefficients level;
  load_level(level, source, y_faces, x_faces, leaks, place);
  EACH(r, ROWS) EACH(c, COLUMNS) if (place.patch.inside(r, c)) u[r][c] += coarse[r / 2][c / 2];
  start_sharing(u);
  EACH(sweep, SWEEPS) half_sweep<1>(u, level), half_sweep<0>(u, level);
  store(out + place.start, u, place.patch, [&](int r, int c) { return place.owns(r, c); });

  real product = 0;
  EACH(r, ROWS) EACH(c, COLUMNS) if (place.owns(r, c)) product += level.source[r][c] * u[r][c];
  reduce_block(sums + word(place.member) * place.tiles + place.tile, product, Sum());
}
