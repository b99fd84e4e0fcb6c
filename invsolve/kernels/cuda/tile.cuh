// For kernels whose block keeps a tile of a 2D grid in registers, ROWS x COLUMNS points a thread.
//
// Neighbours in x arrive by warp shuffle, and in y through shared memory. Each update spoils one more
// ring of the tile, so tiles overlap by a halo, and only their cores are written back.
//
// Defined by the caller: REAL, ROWS, COLUMNS (both even), WARPS, BLOCKS_PER_SM, and PAIRED (rows have
// an even length, so two points can be moved at once).

#include "common.cuh"

using real = REAL;
constexpr int TILE_HEIGHT = WARPS * ROWS, TILE_WIDTH = LANES * COLUMNS;

// Where a thread's points lie in the grid.
struct Patch {
  int y, x, ny, nx;
  __device__ bool inside(int r, int c) const { return unsigned(y + r) < ny && unsigned(x + c) < nx; }
  __device__ int index(int r, int c) const { return (y + r) * nx + x + c; }
};

template <int HEIGHT>
__device__ void load(real (&values)[HEIGHT][COLUMNS], const real* field, Patch patch) {
  EACH(r, HEIGHT) EACH(half, COLUMNS / 2) {
    const int c = 2 * half;
    const real* place = field + patch.index(r, 0) + c;
    Pair<real> pair = {};
    if (PAIRED) {
      if (patch.inside(r, c)) pair = *reinterpret_cast<const Pair<real>*>(place);
    } else {
      if (patch.inside(r, c)) pair.at[0] = place[0];
      if (patch.inside(r, c + 1)) pair.at[1] = place[1];
    }
    values[r][c] = pair.at[0], values[r][c + 1] = pair.at[1];
  }
}

// Writes the points that the block `owns(r, c)`. Only the grid's edge may split a pair.
template <class Owns>
__device__ void store(real* field, const real (&values)[ROWS][COLUMNS], Patch patch, Owns owns) {
  EACH(r, ROWS) EACH(half, COLUMNS / 2) {
    const int c = 2 * half;
    if (!owns(r, c)) continue;
    real* place = field + patch.index(r, 0) + c;
    if (PAIRED) {
      *reinterpret_cast<Pair<real>*>(place) = {{values[r][c], values[r][c + 1]}};
    } else {
      place[0] = values[r][c];
      if (patch.inside(r, c + 1)) place[1] = values[r][c + 1];
    }
  }
}

struct Around { real here, below, above, west, east; };

// The equation at a thread's points, where it varies. A gain of zero keeps u zero outside the grid.
struct Coefficients {
  real source[ROWS][COLUMNS], gain[ROWS][COLUMNS], y_face[ROWS + 1][COLUMNS], x_face[ROWS][COLUMNS + 1];

  __device__ void load_faces(const real* y_faces, const real* x_faces, word stencil, Patch patch) {
    y_faces += stencil * (patch.ny + 1) * patch.nx, x_faces += stencil * patch.ny * (patch.nx + 1);
    load(y_face, y_faces, Patch{patch.y, patch.x, patch.ny + 1, patch.nx});
    const Patch sides = {patch.y, patch.x, patch.ny, patch.nx + 1};
    EACH(r, ROWS) EACH(c, COLUMNS + 1) x_face[r][c] = sides.inside(r, c) ? (x_faces + sides.index(r, 0))[c] : 0;
  }
  __device__ real relaxed(int r, int c, Around u) const {
    return gain[r][c] * (source[r][c] + y_face[r][c] * u.below + y_face[r + 1][c] * u.above +
                         x_face[r][c] * u.west + x_face[r][c + 1] * u.east);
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

__device__ void start_sharing(const real (&u)[ROWS][COLUMNS]) {
  if (warp() == 0) EACH(c, COLUMNS) last_rows[0][c][lane()] = first_rows[WARPS + 1][c][lane()] = 0;
  share_edges<BOTH_COLOURS>(u);
}

// Replaces each point of a colour by `value(r, c, the old values around it)`.
// In the tile's first and last columns, the neighbour that lies beyond the tile means nothing.
template <int COLOUR, class Value>
__device__ void update(real (&u)[ROWS][COLUMNS], Value value) {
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
        u[r][c] = value(r, c, Around{old[c + 1], below[c], above, old[c], old[c + 2]});
      }
      below[c] = old[c + 1];
    }
  }
}
