// The two legs of a red-black V-cycle on a 3D level, each in one pass over memory, in float32.
//
// A block walks up through the planes of a tile, with two neighbouring columns a thread. Each leg starts from
// values at the red points, and takes four steps: black, red, black, red. Each step is a plane behind the one
// before. So in one turn all of a thread's steps are in the same column, and all that they need of other
// threads is from the turn before. Tiles overlap by a halo, and so do the pieces into which they are cut along z.
//
// Defined by the caller: what levels.cuh needs, PAIRS and ROWS (a block's threads along x and y), and PAIRED
// (rows have an even length, so two points can be moved at once).

#include "levels.cuh"

constexpr int STEPS = 4;
enum Colour { RED, BLACK };

// The equation at a thread's two points in a plane. `inner` is the face between them.
// It is loaded by column, with the leak in place of the gain, and then sorted by colour.
struct Plane { Pair<float> up, south, north, outer, source, gain; float inner; };

struct alignas(16) Values { float at[STEPS]; };
using History = float[3][STEPS + 1];  // by turns ago, and step

// Where a block lies along one axis. Only the core is written.
struct Span {
  int first, core, core_end;
  __device__ Span(int number, int numbers, int extent, int count)
      : first(number * (extent - 2 * STEPS)), core(number ? first + STEPS : 0),
        core_end(number + 1 < numbers ? first + extent - STEPS : count) {}
  __device__ bool owns(int at) const { return unsigned(at - core) < core_end - core; }
};

// Neighbouring blocks take the same tile of different members, so that they find the stencil in the cache.
struct Place {
  Share share;
  Span along_z, along_y, along_x;
  int y, x;  // of the thread's first column

  __device__ Place(Shape shape, int batch, unsigned pieces, unsigned tiles_y, unsigned tiles_x, int depth)
      : share(batch), along_z(share.part / tiles_x / tiles_y, pieces, depth, shape.count[0]),
        along_y(share.part / tiles_x % tiles_y, tiles_y, ROWS, shape.count[1]),
        along_x(share.part % tiles_x, tiles_x, 2 * PAIRS, shape.count[2]),
        y(along_y.first + threadIdx.x / PAIRS), x(along_x.first + threadIdx.x % PAIRS * 2) {}
  // The column that is red in the planes of this parity.
  __device__ int red_x(int parity) const { return x + (y + parity) % 2; }
  __device__ bool owns(int z, int column) const { return along_z.owns(z) && along_y.owns(y) && along_x.owns(column); }
};

// `fetch(z, parity)` starts any loads for a plane, and `start(plane)` then gives its red value.
// `finish(z, parity, planes, values, flows)` ends the turn that starts plane z: step k has then reached plane z - k.
// The `flows` are the sums of face x neighbour.
template <class Fetch, class Start, class Finish>
__device__ void walk(const Stencil<float>& stencil, const float* source, const Place& place, Fetch fetch, Start start,
                     Finish finish) {
  const auto [nz, ny, nx] = stencil.shape.count;
  // Beyond the grid a thread reads the nearest points, and a gain of zero keeps u zero.
  const unsigned y = min(place.y, ny - 1), x = min(place.x, nx - 1 - PAIRED), wide = PAIRED || x + 1 < nx;
  bool inside[2];
  EACH(parity, 2) inside[parity] = place.y < ny && place.red_x(parity) < nx;
  const auto load = [&, nz = nz, ny = ny, nx = nx](int z) {
    const unsigned nearest = min(max(z, 0), nz - 1), row = nearest * ny + y, cell = row * nx + x;
    const auto both = [&](const float* values, unsigned index) -> Pair<float> {
      if (PAIRED) return *reinterpret_cast<const Pair<float>*>(values + index);
      return {values[index], values[index + wide]};
    };
    const unsigned south = cell + nearest * nx;
    const float* x_faces = stencil.faces[2] + (cell + row);
    return Plane{both(stencil.faces[0], (min(z + 1, nz) * ny + y) * nx + x), both(stencil.faces[1], south),
                 both(stencil.faces[1], south + nx), {x_faces[0], x_faces[1 + wide]}, both(source, cell),
                 LEAKY ? both(stencil.leaks, cell) : Pair<float>{}, x_faces[1]};
  };
  const auto by_colour = [&](Plane plane, int parity) {
    const auto sorted = [&](Pair<float> two) { return place.red_x(parity) % 2 ? Pair<float>{two[1], two[0]} : two; };
    return Plane{sorted(plane.up), sorted(plane.south), sorted(plane.north), sorted(plane.outer), sorted(plane.source),
                 sorted(plane.gain), plane.inner};
  };

  __shared__ Values shared[2][ROWS + 2][PAIRS + 2];
  for (int i = threadIdx.x; i < 2 * (ROWS + 2) * (PAIRS + 2); i += ROWS * PAIRS) (&shared[0][0][0])[i] = {};
  const int row = threadIdx.x / PAIRS + 1, pair = threadIdx.x % PAIRS + 1, first = place.along_z.first;
  Plane planes[STEPS + 2] = {{by_colour(load(first - 1), 1).up}}, next = load(first);
  fetch(first, 0);
  History values = {}, flows = {};

#pragma unroll 1
  for (int turn = first; turn < place.along_z.core_end + STEPS; turn += 2) EACH(parity, 2) {
    const int z = turn + parity;
    EACH(k, STEPS + 1) {
      planes[STEPS + 1 - k] = planes[STEPS - k];
      EACH(age, 2) values[2 - age][k] = values[1 - age][k], flows[2 - age][k] = flows[1 - age][k];
    }
    Plane& own = planes[0] = by_colour(next, parity);
    EACH(colour, 2) {
      const float diagonal = own.gain[colour] + planes[1].up[1 - colour] + own.up[colour] + own.south[colour] +
                             own.north[colour] + own.outer[colour] + own.inner;
      own.gain[colour] = diagonal != 0 && inside[parity ^ colour] && z < nz ? __fdividef(1, diagonal) : 0;
    }
    values[0][0] = inside[parity] && z < nz ? start(own) : 0;
    next = load(z + 1);
    fetch(z + 1, 1 - parity);

    __syncthreads();
    const auto& before = shared[1 - parity];
    const Values south = before[row - 1][pair], north = before[row + 1][pair];
    const Values beyond = before[row][pair + place.red_x(parity) % 2 * 2 - 1];
    Values found;
    EACH(k, STEPS) {
      const Plane& plane = planes[k + 1];
      const int colour = 1 - k % 2;
      flows[0][k + 1] = planes[k + 2].up[1 - colour] * values[2][k] + plane.inner * values[1][k] +
                        plane.south[colour] * south.at[k] + plane.north[colour] * north.at[k] +
                        plane.outer[colour] * beyond.at[k] + plane.up[colour] * values[0][k];
      values[0][k + 1] = plane.gain[colour] * (plane.source[colour] + flows[0][k + 1]);
      found.at[k] = values[0][k];
    }
    shared[parity][row][pair] = found;
    finish(z, parity, planes, values, flows);
  }
}

#define PLACE_ARGUMENTS \
  word pieces, word tiles_y, word tiles_x, word depth, word nz, word ny, word nx, word batch, word sharing

// Smooths from zero. It writes only the red points, of u and of the residual: the other leg overwrites the black ones
// unread, and the last sweep leaves no residual there. At a red point the residual is the change in what flows in.
extern "C" __global__ void __launch_bounds__(ROWS * PAIRS, 1) descend(
    STENCIL_ARGUMENTS(float), const float* __restrict__ source, float* __restrict__ red_u,
    float* __restrict__ red_residual, PLACE_ARGUMENTS) {
  const Shape shape(nz, ny, nx), packed(nz, ny, (nx + 1) / 2);
  const Place place(shape, batch, pieces, tiles_y, tiles_x, depth);
  red_u = settled(red_u + place.share.start(packed));
  red_residual = settled(red_residual + place.share.start(packed));
  walk(
      GIVEN_STENCIL(float, place.share.member), settled(source + place.share.start(shape)), place,
      [](int, int) {},
      [](const Plane& plane) { return plane.gain[RED] * plane.source[RED]; },
      [&](int z, int, const Plane*, const History& values, const History& flows) {
        const auto index = [&](int z) { return packed.point(z, place.y, place.x / 2).index; };
        if (place.owns(z - 2, place.x)) red_u[index(z - 2)] = values[0][2];
        if (place.owns(z - 4, place.x)) red_residual[index(z - 4)] = flows[0][4] - flows[2][2];
      });
}

// Adds the coarse correction and smooths in the opposite order. Each block sums source x answer over its core.
extern "C" __global__ void __launch_bounds__(ROWS * PAIRS, 1) ascend(
    TABLE_ARGUMENTS, STENCIL_ARGUMENTS(float), const float* __restrict__ source, const float* __restrict__ red_u,
    const float* __restrict__ correction, float* __restrict__ u, float* __restrict__ sums, word coarse_nz,
    word coarse_ny, word coarse_nx, PLACE_ARGUMENTS) {
  const Tables tables GIVEN_TABLES;
  const Shape shape(nz, ny, nx), packed(nz, ny, (nx + 1) / 2), coarse(coarse_nz, coarse_ny, coarse_nx);
  const Place place(shape, batch, pieces, tiles_y, tiles_x, depth);
  const Share share = place.share;
  red_u = settled(red_u + share.start(packed)), correction = settled(correction + share.start(coarse));
  u = settled(u + share.start(shape));

  const auto within = [&](int axis, int at) { return min(at, shape.count[axis] - 1); };
  const auto parent = [&](int axis, int at) {
    return tables.parent(coarse, axis, within(axis, at)) * coarse.stride(axis);
  };
  const int column = packed.point(0, within(1, place.y), within(2, place.x) / 2).index;
  int parents[2], parent_plane = parent(0, place.along_z.first);
  EACH(parity, 2) parents[parity] = parent(1, place.y) + parent(2, place.red_x(parity));
  float smoothed, change, product = 0;
  walk(
      GIVEN_STENCIL(float, share.member), settled(source + share.start(shape)), place,
      [&](int z, int parity) {
        smoothed = red_u[within(0, z) * packed.stride(0) + column], change = correction[parent_plane + parents[parity]];
        parent_plane = parent(0, z + 1);
      },
      [&](const Plane&) { return smoothed + change; },
      [&](int z, int parity, const Plane* planes, const History& values, const History&) {
        if (!place.owns(z - STEPS, place.x)) return;
        const float red = values[0][STEPS], black = values[1][STEPS - 1];
        product += planes[STEPS].source[RED] * red + planes[STEPS].source[BLACK] * black;
        const Pair<float> both = place.red_x(parity) % 2 ? Pair<float>{black, red} : Pair<float>{red, black};
        float* out = u + shape.point(z - STEPS, place.y, place.x).index;
        if (PAIRED) *reinterpret_cast<Pair<float>*>(out) = both;
        EACH(column, 2) if (!PAIRED && place.x + column < nx) out[column] = both[column];
      });
  reduce_block(sums + share.member * share.parts + share.part, product, Sum());
}
