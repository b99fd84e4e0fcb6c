// The two legs of a red-black V-cycle on a 3D level, each in one pass over memory, in float32.
//
// A block walks up through the planes of a tile, with two neighbouring columns a thread. Each leg starts from
// values at the red points, and takes four steps: black, red, black, red. Each step is a plane behind the one
// before. So in one turn all of a thread's steps are in the same column, and all that they need of other
// threads is from the turn before. Tiles overlap by a halo, and so do the pieces into which they are cut along z.
//
// Defined by the caller: what levels.cuh needs, PAIRS and ROWS (a block's threads along x and y), and UNROLL (even).

#include "levels.cuh"

constexpr int STEPS = 4;
enum Colour { RED, BLACK };

// The equation at a thread's two points in a plane, by colour. `inner` is the face between them.
struct Plane { float up[2], south[2], north[2], outer[2], inner, source[2], gain[2]; };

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
  // Beyond the grid a thread reads the nearest point, and a gain of zero keeps u zero.
  const unsigned y = min(place.y, ny - 1), inner = y * (nx + 1) + min(place.x + 1, nx);
  unsigned cell[2], outer[2];
  bool inside[2];
  EACH(parity, 2) {
    const int x = place.red_x(parity);
    cell[parity] = y * nx + min(x, nx - 1), outer[parity] = y * (nx + 1) + min(x + x % 2, nx);
    inside[parity] = place.y < ny && x < nx;
  }
  const auto load = [&, nz = nz, ny = ny, nx = nx](int z, int parity) {
    const unsigned at = min(max(z, 0), nz - 1), cells = at * ny * nx, above = min(z + 1, nz) * ny * nx;
    const float *z_faces = settled(stencil.faces[0] + above), *y_faces = settled(stencil.faces[1] + (cells + at * nx));
    const float *x_faces = settled(stencil.faces[2] + (cells + at * ny)), *sources = settled(source + cells);
    Plane plane;
    EACH(colour, 2) {
      const unsigned own = cell[parity ^ colour];
      plane.up[colour] = z_faces[own], plane.outer[colour] = x_faces[outer[parity ^ colour]];
      plane.south[colour] = y_faces[own], plane.north[colour] = settled(y_faces + nx)[own];
      plane.source[colour] = sources[own], plane.gain[colour] = LEAKY ? settled(stencil.leaks + cells)[own] : 0;
    }
    plane.inner = x_faces[inner];
    return plane;
  };

  __shared__ Values shared[2][ROWS + 2][PAIRS + 2];
  for (int i = threadIdx.x; i < 2 * (ROWS + 2) * (PAIRS + 2); i += ROWS * PAIRS) (&shared[0][0][0])[i] = {};
  const int row = threadIdx.x / PAIRS + 1, pair = threadIdx.x % PAIRS + 1, first = place.along_z.first;
  Plane planes[STEPS + 2] = {load(first - 1, 1)}, next = load(first, 0);
  EACH(colour, 2) planes[0].gain[colour] = 0;
  fetch(first, 0);
  History values = {}, flows = {};

#pragma unroll 1
  for (int turn = first; turn < place.along_z.core_end + STEPS; turn += UNROLL) EACH(i, UNROLL) {
    const int z = turn + i, parity = i % 2;
    EACH(k, STEPS + 1) {
      planes[STEPS + 1 - k] = planes[STEPS - k];
      EACH(age, 2) values[2 - age][k] = values[1 - age][k], flows[2 - age][k] = flows[1 - age][k];
    }
    Plane& own = planes[0] = next;
    EACH(colour, 2) {
      const float diagonal = own.gain[colour] + planes[1].up[1 - colour] + own.up[colour] + own.south[colour] +
                             own.north[colour] + own.outer[colour] + own.inner;
      own.gain[colour] = diagonal != 0 && inside[parity ^ colour] && z < nz ? __fdividef(1, diagonal) : 0;
    }
    values[0][0] = inside[parity] && z < nz ? start(own) : 0;
    next = load(z + 1, 1 - parity);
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
  red_u = settled(red_u + place.share.start(packed)), red_residual = settled(red_residual + place.share.start(packed));
  walk(
      GIVEN_STENCIL(float, place.share.member), source + place.share.start(shape), place, [](int, int) {},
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
      GIVEN_STENCIL(float, share.member), source + share.start(shape), place,
      [&](int z, int parity) {
        smoothed = red_u[within(0, z) * packed.stride(0) + column], change = correction[parent_plane + parents[parity]];
        parent_plane = parent(0, z + 1);
      },
      [&](const Plane&) { return smoothed + change; },
      [&](int z, int parity, const Plane* planes, const History& values, const History&) {
        EACH(colour, 2) if (const int x = place.red_x(parity ^ colour); place.owns(z - STEPS, x)) {
          const float value = values[colour][STEPS - colour];
          u[shape.point(z - STEPS, place.y, x).index] = value;
          product += planes[STEPS].source[colour] * value;
        }
      });
  reduce_block(sums + share.member * share.parts + share.part, product, Sum());
}
