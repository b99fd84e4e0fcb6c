// Several relaxation steps on a 2D grid in one pass over memory.
//
// A block keeps a tile in registers, ROWS x COLUMNS points a thread. Neighbours in x arrive by warp
// shuffle, and in y through shared memory. Each step spoils one more ring of the tile, so tiles
// overlap by a halo as wide as the steps of a launch, and only their cores are written back.
//
// A step is a Jacobi sweep or the update of one colour. In lexicographic order the point on
// anti-diagonal d takes its k-th update at step d + 2k: red-black, within a moving band.
//
// Defined by the caller: REAL, ORDER, UNIFORM, ROWS, COLUMNS (both even), WARPS, BLOCKS_PER_SM,
// DAMPED, and PAIRED (rows have an even length, so two points can be moved at once).

using real = REAL;
using word = long long;
enum Order { JACOBI, LEXICOGRAPHIC, RED_BLACK };
constexpr int LANES = 32, TILE_HEIGHT = WARPS * ROWS, TILE_WIDTH = LANES * COLUMNS;

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

struct alignas(2 * sizeof(real)) Pair { real first, second; };

// Where a thread's points lie in the grid.
struct Patch {
  int y, x, ny, nx;
  __device__ bool inside(int r, int c) const { return r < ny - y && c < nx - x; }
  __device__ word index(int r, int c) const { return word(y + r) * nx + x + c; }
};

template <int HEIGHT>
__device__ void load(real (&values)[HEIGHT][COLUMNS], const real* field, Patch patch) {
  EACH(r, HEIGHT) EACH(half, COLUMNS / 2) {
    const int c = 2 * half;
    Pair pair = {0, 0};
    if (PAIRED) {
      if (patch.inside(r, c)) pair = *reinterpret_cast<const Pair*>(field + patch.index(r, c));
    } else {
      if (patch.inside(r, c)) pair.first = field[patch.index(r, c)];
      if (patch.inside(r, c + 1)) pair.second = field[patch.index(r, c + 1)];
    }
    values[r][c] = pair.first, values[r][c + 1] = pair.second;
  }
}

__device__ int lane() { return threadIdx.x % LANES; }
__device__ int warp() { return threadIdx.x / LANES; }

// Zero weights, not tests at every point, keep u zero outside the grid and cut the links that
// would leave the tile.
#if UNIFORM
using Coefficient = double;
struct Stencil {
  real source[ROWS][COLUMNS], y_weight, x_weight, west_weight, east_weight;

  __device__ Stencil(const real* f, double gain, double y_face, double x_face, Patch patch) {
    load(source, f, patch);
    EACH(r, ROWS) EACH(c, COLUMNS) source[r][c] *= real(gain);
    y_weight = patch.inside(0, 0) ? gain * y_face : 0;
    x_weight = patch.inside(0, 0) ? gain * x_face : 0;
    west_weight = lane() > 0 ? x_weight : 0;
    east_weight = lane() < LANES - 1 ? x_weight : 0;
  }
  __device__ real relaxed(int r, int c, real below, real above, real west, real east) const {
    const real total = source[r][c] + y_weight * (below + above);
    if (c == 0) return total + x_weight * east + west_weight * west;
    if (c == COLUMNS - 1) return total + x_weight * west + east_weight * east;
    return total + x_weight * (west + east);
  }
};
#else
using Coefficient = const real*;
struct Stencil {
  real source[ROWS][COLUMNS], gain[ROWS][COLUMNS], y_face[ROWS + 1][COLUMNS], x_face[ROWS][COLUMNS + 1];

  __device__ Stencil(const real* f, const real* gains, const real* y_faces, const real* x_faces, Patch patch) {
    load(source, f, patch);
    load(gain, gains, patch);
    load(y_face, y_faces, Patch{patch.y, patch.x, patch.ny + 1, patch.nx});
    const Patch sides = {patch.y, patch.x, patch.ny, patch.nx + 1};
    EACH(r, ROWS) EACH(c, COLUMNS + 1) {
      const bool leaves_tile = (c == 0 && lane() == 0) || (c == COLUMNS && lane() == LANES - 1);
      x_face[r][c] = sides.inside(r, c) && !leaves_tile ? x_faces[sides.index(r, c)] : 0;
    }
  }
  __device__ real relaxed(int r, int c, real below, real above, real west, real east) const {
    return gain[r][c] * (source[r][c] + y_face[r][c] * below + y_face[r + 1][c] * above +
                         x_face[r][c] * west + x_face[r][c + 1] * east);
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

// The first and last rows of each warp, between two rows of zeros.
__shared__ real first_rows[WARPS + 2][COLUMNS][LANES], last_rows[WARPS + 2][COLUMNS][LANES];

constexpr int BOTH_COLOURS = 2;
__device__ constexpr bool has_colour(int r, int c, int colour) {
  return colour == BOTH_COLOURS || (r + c) % 2 == colour;
}

template <int COLOUR>
__device__ void share_edges(const real (&u)[ROWS][COLUMNS]) {
  EACH(c, COLUMNS) {
    if (has_colour(0, c, COLOUR)) first_rows[warp() + 1][c][lane()] = u[0][c];
    if (has_colour(ROWS - 1, c, COLOUR)) last_rows[warp() + 1][c][lane()] = u[ROWS - 1][c];
  }
  __syncthreads();
}

// One bit for each of a thread's points.
using Mask = unsigned long long;
__device__ constexpr Mask bit(int r, int c) { return Mask(1) << (r * COLUMNS + c); }
constexpr Mask EVERY_POINT = 2 * bit(ROWS - 1, COLUMNS - 1) - 1;

// A GUARDED update leaves alone the points that are not `movable`, and those off the band's `diagonals`.
template <int COLOUR, bool GUARDED>
__device__ void update(real (&u)[ROWS][COLUMNS], const Stencil& stencil, real keep, Mask movable, unsigned diagonals) {
  real below[COLUMNS];
  EACH(c, COLUMNS) below[c] = has_colour(0, c, COLOUR) ? last_rows[warp()][c][lane()] : 0;
  EACH(r, ROWS) {
    real old[COLUMNS + 2] = {};
    EACH(c, COLUMNS) old[c + 1] = u[r][c];
    if (has_colour(r, 0, COLOUR)) old[0] = __shfl_up_sync(~0u, old[COLUMNS], 1);
    if (has_colour(r, COLUMNS - 1, COLOUR)) old[COLUMNS + 1] = __shfl_down_sync(~0u, old[1], 1);
    EACH(c, COLUMNS) {
      if (has_colour(r, c, COLOUR)) {
        const real above = r + 1 < ROWS ? u[(r + 1) % ROWS][c] : first_rows[warp() + 2][c][lane()];
        real value = stencil.relaxed(r, c, below[c], above, old[c], old[c + 2]);
        if (DAMPED) value += keep * old[c + 1];
        const bool wanted = !GUARDED || (bool(movable & bit(r, c)) & bool(diagonals >> (r + c) & 1));
        u[r][c] = wanted ? value : old[c + 1];
      }
      below[c] = old[c + 1];
    }
  }
}

template <int COLOUR>
__device__ void step(real (&u)[ROWS][COLUMNS], const Stencil& stencil, real keep, Mask movable, unsigned diagonals) {
  if (ORDER != LEXICOGRAPHIC || __any_sync(~0u, diagonals)) {
    if (__all_sync(~0u, movable == EVERY_POINT && diagonals == EVERY_DIAGONAL)) {
      update<COLOUR, false>(u, stencil, keep, movable, diagonals);
    } else {
      update<COLOUR, true>(u, stencil, keep, movable, diagonals);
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
// lacks, or negative if it holds nothing yet.
extern "C" __global__ void __launch_bounds__(WARPS * LANES, BLOCKS_PER_SM) relax_tiles(
    real* __restrict__ out, const real* __restrict__ in, const real* __restrict__ source,
    Coefficient gain, Coefficient y_face, Coefficient x_face, word ny, word nx, word sweeps, word reverse,
    double damping, word halo, word tiles_y, word tiles_x, word from_zero, word stale_since,
    word first_step, word end_step) {
  const int tile_x = blockIdx.x % int(tiles_x), tile_y = blockIdx.x / int(tiles_x) % int(tiles_y);
  const word batch = blockIdx.x / int(tiles_x * tiles_y) * ny * nx;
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

  const Stencil stencil(source + batch, gain, y_face, x_face, patch);
  real u[ROWS][COLUMNS] = {};
  if (!from_zero) load(u, in + batch, patch);
  if (warp() == 0) EACH(c, COLUMNS) last_rows[0][c][lane()] = first_rows[WARPS + 1][c][lane()] = 0;
  share_edges<BOTH_COLOURS>(u);
  run(u, stencil, 1 - damping, patch, band, steps);

  EACH(r, ROWS) EACH(half, COLUMNS / 2) {
    const int c = 2 * half, y = patch.y + r, x = patch.x + c;
    if (y < core_y0 || y >= core_y1 || x < core_x0 || x >= core_x1) continue;
    real* place = out + batch + patch.index(r, c);
    if (PAIRED) {
      *reinterpret_cast<Pair*>(place) = {u[r][c], u[r][c + 1]};
    } else {
      place[0] = u[r][c];
      if (x + 1 < core_x1) place[1] = u[r][c + 1];
    }
  }
}
