// Several relaxation steps on a 2D grid in one pass over memory.
//
// A step is a Jacobi sweep or the update of one colour. In lexicographic order the point on
// anti-diagonal d takes its k-th update at step d + 2k: red-black, within a moving band.
//
// Defined by the caller: what tile.cuh needs, ORDER, UNIFORM and DAMPED.

#include "tile.cuh"

enum Order { JACOBI, LEXICOGRAPHIC, RED_BLACK };

// Zero weights, not tests at every point, keep u zero outside the grid and cut the links that
// would leave the tile.
#if UNIFORM
using Coefficient = double;
struct Stencil {
  real source[ROWS][COLUMNS], y_weight, x_weight, west_weight, east_weight;

  __device__ Stencil(const real* f, double gain, double y_face, double x_face, word, Patch patch) {
    load(source, f, patch);
    EACH(r, ROWS) EACH(c, COLUMNS) source[r][c] *= real(gain);
    y_weight = patch.inside(0, 0) ? gain * y_face : 0;
    x_weight = patch.inside(0, 0) ? gain * x_face : 0;
    west_weight = lane() > 0 ? x_weight : 0;
    east_weight = lane() < LANES - 1 ? x_weight : 0;
  }
  __device__ real relaxed(int r, int c, Around u) const {
    const real total = source[r][c] + y_weight * (u.below + u.above);
    if (c == 0) return total + x_weight * u.east + west_weight * u.west;
    if (c == COLUMNS - 1) return total + x_weight * u.west + east_weight * u.east;
    return total + x_weight * (u.west + u.east);
  }
};
#else
using Coefficient = const real*;
struct Stencil : Coefficients {
  __device__ Stencil(const real* f, const real* gains, const real* y_faces, const real* x_faces, word number,
                     Patch patch) {
    load(source, f, patch);
    load(gain, gains + number * patch.ny * patch.nx, patch);
    load_faces(y_faces, x_faces, number, patch);
    EACH(r, ROWS) {
      if (lane() == 0) x_face[r][0] = 0;
      if (lane() == LANES - 1) x_face[r][COLUMNS] = 0;
    }
  }
};
#endif

constexpr int DIAGONALS = ROWS + COLUMNS - 1;
constexpr unsigned EVERY_DIAGONAL = (1u << DIAGONALS) - 1;

// The steps at which points are updated in lexicographic order.
struct Band {
  int origin, direction, length;
  __device__ int first_step(int y, int x) const { return origin + direction * (y + x); }
  // The first step, and one past the last, at which a rectangle has work.
  __device__ int2 steps(int y0, int x0, int y1, int x1) const {
    const int near = first_step(y0, x0), far = first_step(y1 - 1, x1 - 1);
    return {min(near, far), max(near, far) + length};
  }
  // Bit r + c is set for those of a thread's points that the band covers at step t.
  __device__ unsigned diagonals(Patch patch, int t) const {
    if (ORDER != LEXICOGRAPHIC) return EVERY_DIAGONAL;
    const int age = t - first_step(patch.y, patch.x), first = direction > 0 ? age - length + 1 : -age;
    return (1u << min(max(first + length, 0), DIAGONALS)) - (1u << min(max(first, 0), DIAGONALS));
  }
};

// One bit for each of a thread's points.
using Mask = unsigned long long;
__device__ constexpr Mask bit(int r, int c) { return Mask(1) << (r * COLUMNS + c); }
constexpr Mask EVERY_POINT = 2 * bit(ROWS - 1, COLUMNS - 1) - 1;

// A GUARDED update leaves alone the points that are not `movable`, and those off the band's `diagonals`.
template <int COLOUR, bool GUARDED>
__device__ void relax(real (&u)[ROWS][COLUMNS], const Stencil& stencil, real keep, Mask movable, unsigned diagonals) {
  update<COLOUR>(u, [&](int r, int c, Around around) {
    const real value = DAMPED ? stencil.relaxed(r, c, around) + keep * around.here : stencil.relaxed(r, c, around);
    const bool wanted = !GUARDED || (bool(movable & bit(r, c)) & bool(diagonals >> (r + c) & 1));
    return wanted ? value : around.here;
  });
}

template <int COLOUR>
__device__ void step(real (&u)[ROWS][COLUMNS], const Stencil& stencil, real keep, Mask movable, unsigned diagonals) {
  if (ORDER != LEXICOGRAPHIC || __any_sync(~0u, diagonals)) {
    if (__all_sync(~0u, movable == EVERY_POINT && diagonals == EVERY_DIAGONAL)) {
      relax<COLOUR, false>(u, stencil, keep, movable, diagonals);
    } else {
      relax<COLOUR, true>(u, stencil, keep, movable, diagonals);
    }
  }
  if (COLOUR == BOTH_COLOURS) __syncthreads();  // the rows about to be replaced are the ones just read
  share_edges<COLOUR>(u);
}

__device__ void run(real (&u)[ROWS][COLUMNS], const Stencil& stencil, real keep, Patch patch, Band band, int2 steps) {
  // A thread has one set of uniform weights, so they cannot serve a patch that the grid's edge cuts.
  Mask movable = EVERY_POINT;
  if (UNIFORM && patch.inside(0, 0)) EACH(r, ROWS) EACH(c, COLUMNS) if (!patch.inside(r, c)) movable &= ~bit(r, c);

  if constexpr (ORDER == JACOBI) {
    for (int t = steps.x; t < steps.y; ++t) step<BOTH_COLOURS>(u, stencil, keep, movable, EVERY_DIAGONAL);
  } else {
    for (int t = steps.x - ((steps.x + band.origin) & 1); t < steps.y; t += 2) {
      if (t >= steps.x) step<0>(u, stencil, keep, movable, band.diagonals(patch, t));
      if (t + 1 < steps.y) step<1>(u, stencil, keep, movable, band.diagonals(patch, t + 1));
    }
  }
}

// Launches alternate between two copies of u. `stale_since` is the first step whose updates `out`
// lacks, or negative if it holds nothing yet. Each run of `sharing` members has a stencil of its own.
extern "C" __global__ void __launch_bounds__(WARPS * LANES, BLOCKS_PER_SM) relax_tiles(
    real* __restrict__ out, const real* __restrict__ in, const real* __restrict__ source,
    Coefficient gain, Coefficient y_face, Coefficient x_face, word ny, word nx, word sharing, word sweeps,
    word reverse, double damping, word halo, word tiles_y, word tiles_x, word from_zero, word stale_since,
    word first_step, word end_step) {
  const int tile_x = blockIdx.x % int(tiles_x), tile_y = blockIdx.x / int(tiles_x) % int(tiles_y);
  const unsigned member = blockIdx.x / int(tiles_x * tiles_y);
  const word batch = member * ny * nx;
  const int y0 = tile_y * (TILE_HEIGHT - 2 * halo), y1 = y0 + TILE_HEIGHT;
  const int x0 = tile_x * (TILE_WIDTH - 2 * halo), x1 = x0 + TILE_WIDTH;
  const int core_y0 = tile_y ? y0 + halo : 0, core_y1 = tile_y + 1 < tiles_y ? y1 - halo : ny;
  const int core_x0 = tile_x ? x0 + halo : 0, core_x1 = tile_x + 1 < tiles_x ? x1 - halo : nx;
  const Patch patch = {y0 + warp() * ROWS, x0 + lane() * COLUMNS, int(ny), int(nx)};

  int2 steps = {int(first_step), int(end_step)};
  Band band = {int(reverse), 0, 0};
  if (ORDER == LEXICOGRAPHIC) {
    band = {reverse ? int(ny + nx - 2) : 0, reverse ? -1 : 1, 2 * int(sweeps)};
    const int2 core = band.steps(core_y0, core_x0, core_y1, core_x1), tile = band.steps(y0, x0, y1, x1);
    if (stale_since >= 0 && (core.y <= stale_since || core.x >= end_step)) return;
    steps = {max(steps.x, tile.x), min(steps.y, core.y)};
  }

  // Nothing uses u until the stencil's loads are under way too, so that all wait for memory together.
  real u[ROWS][COLUMNS] = {};
  if (!from_zero) load(u, in + batch, patch);
  const Stencil stencil(source + batch, gain, y_face, x_face, member / unsigned(sharing), patch);
  start_sharing(u);
  run(u, stencil, 1 - damping, patch, band, steps);
  store(out + batch, u, patch, [&](int r, int c) {
    return unsigned(patch.y + r - core_y0) < core_y1 - core_y0 && unsigned(patch.x + c - core_x0) < core_x1 - core_x0;
  });
}
