// For kernels that give each thread a few points of one member of a batch. A 2D grid has nz = 1.
//
// In a batch, each run of `sharing` members has a stencil of its own.
//
// Defined by the caller: DIMENSIONS, LEAKY (the stencil has a leak), and perhaps SMALL (under 2^20 points).

#pragma once
#include "common.cuh"

constexpr int SLOWEST = 3 - DIMENSIONS;
#define EACH_AXIS(axis) _Pragma("unroll") for (int axis = SLOWEST; axis < 3; ++axis)

__device__ unsigned quotient(unsigned index, int count) {
#ifdef SMALL
  return __fdividef(index + 0.5f, count);
#else
  return index / count;
#endif
}

struct Point { int index, at[3]; };

struct Shape {
  int count[3];
  __device__ Shape(word nz, word ny, word nx) : count{int(nz), int(ny), int(nx)} {}
  __device__ int size() const { return count[0] * count[1] * count[2]; }
  __device__ int stride(int axis) const { return axis == 2 ? 1 : axis == 1 ? count[2] : count[1] * count[2]; }
  __device__ bool contains(Point p) const { return p.at[0] < count[0] && p.at[1] < count[1] && p.at[2] < count[2]; }
  // That of the faces that cross an axis, or with -1 its own.
  __device__ Shape faces(int axis) const {
    return {count[0] + (axis == 0), count[1] + (axis == 1), count[2] + (axis == 2)};
  }
  __device__ Point point(int z, int y, int x) const { return {(z * count[1] + y) * count[2] + x, {z, y, x}}; }
  __device__ Point point(unsigned index) const {
    const unsigned row = quotient(index, count[2]), z = DIMENSIONS == 3 ? quotient(row, count[1]) : 0;
    return {int(index), {int(z), int(row - z * count[1]), int(index - row * count[2])}};
  }
  // An index into the faces that cross an axis. `side` is 0 for the point's low side and 1 for its high one.
  __device__ int face(Point p, int axis, int side) const {
    const int earlier_ends = axis == 0 ? 0 : axis == 1 ? p.at[0] * count[2] : p.at[0] * count[1] + p.at[1];
    return p.index + earlier_ends + side * stride(axis);
  }
  template <class U>
  __device__ U neighbour(const U* u, Point p, int axis, int side) const {
    const bool inside = side ? p.at[axis] + 1 < count[axis] : p.at[axis] > 0;
    const U value = u[p.index + (inside ? (2 * side - 1) * stride(axis) : 0)];  // a branch would hold up later loads
    return inside ? value : 0;
  }
};

// Neighbouring blocks take the same points of different members, so that they find the stencil in the cache.
struct Share {
  unsigned member, part, parts;
  __device__ Share(word batch)
      : member(blockIdx.x % unsigned(batch)), part(blockIdx.x / unsigned(batch)), parts(gridDim.x / unsigned(batch)) {}
  __device__ word start(Shape shape) const { return word(member) * shape.size(); }

  // A thread takes a run of points along the slowest axis, so it works out its place along the others only once.
  template <class Visit>
  __device__ void each_point(Shape shape, Visit visit) const {
    const unsigned thread = part * blockDim.x + threadIdx.x, slab = shape.stride(SLOWEST), count = shape.count[SLOWEST];
    const unsigned runs = parts * blockDim.x / slab, length = (count + runs - 1) / runs, first = thread / slab * length;
    Point p = shape.point(thread % slab);
    p.index += first * slab, p.at[SLOWEST] = first;
#pragma unroll 1
    for (const int end = min(first + length, count); p.at[SLOWEST] < end; p.index += slab, ++p.at[SLOWEST]) visit(p);
  }
};

#define STENCIL_ARGUMENTS(T) \
  const T* __restrict__ z_faces, const T* __restrict__ y_faces, const T* __restrict__ x_faces, \
  const T* __restrict__ leaks
#define GIVEN_STENCIL(T, member) \
  Stencil<T>{{z_faces, y_faces, x_faces}, leaks, {nz, ny, nx}}.in_batch(unsigned(member) / unsigned(sharing))

template <class T>
struct Stencil {
  const T *faces[3], *leaks;
  Shape shape;

  __device__ Stencil in_batch(word number) const {
    Stencil other = *this;
    EACH_AXIS(axis) other.faces[axis] = settled(faces[axis] + number * shape.faces(axis).size());
    if (LEAKY) other.leaks = settled(leaks + number * shape.size());
    return other;
  }
  __device__ T leak(Point p) const { return LEAKY ? leaks[p.index] : 0; }
  __device__ T face(Point p, int axis, int side) const { return faces[axis][shape.face(p, axis, side)]; }
  // A u. Differences come first, so that what leaves a point enters its neighbour exactly.
  template <class U>
  __device__ T image(const U* u, Point p) const {
    U around[3][2];
    T links[3][2];
    EACH_AXIS(axis) EACH(side, 2) {  // all the loads first, so that they wait for memory together
      around[axis][side] = shape.neighbour(u, p, axis, side), links[axis][side] = face(p, axis, side);
    }
    const T here = u[p.index];
    T total = leak(p) * here;
    EACH_AXIS(axis) EACH(side, 2) total += links[axis][side] * (here - around[axis][side]);
    return total;
  }
};

template <class AnyStencil>
__device__ float gain(const AnyStencil& stencil, Point p, float damping) {
  float diagonal = stencil.leak(p);
  EACH_AXIS(axis) diagonal += stencil.face(p, axis, 0) + stencil.face(p, axis, 1);
  return diagonal == 0 ? 0 : damping / diagonal;
}
