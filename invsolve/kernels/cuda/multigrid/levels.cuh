// What passes between two levels, as `solvers.coarsening` specifies it, a point at a time. All in float32.
//
// Defined by the caller: what points.cuh needs, and MOST_WEAKENING.

#include "points.cuh"

// `Merging.table` for each axis: the first fine point of each coarse one and their end, then each fine one's parent.
#define TABLE_ARGUMENTS \
  const int* __restrict__ z_table, const int* __restrict__ y_table, const int* __restrict__ x_table
#define GIVEN_TABLES {{z_table, y_table, x_table}}

struct Tables {
  const int* along[3];

  __device__ int parent(Shape coarse, int axis, int at) const { return along[axis][coarse.count[axis] + 1 + at]; }
  __device__ Point parent(Shape coarse, Point p) const {
    int at[3] = {};
    EACH_AXIS(axis) at[axis] = parent(coarse, axis, p.at[axis]);
    return coarse.point(at[0], at[1], at[2]);
  }
  // Sums over the fine points that make up a coarse one. Along the axis that a face crosses, there is one fine face.
  template <class Value>
  __device__ float sum(Shape fine, Point p, Value value, int crossed = -1) const {
    int first[3] = {}, count[3] = {1, 1, 1};
    EACH_AXIS(axis) {
      first[axis] = along[axis][p.at[axis]];
      count[axis] = axis == crossed ? 1 : along[axis][p.at[axis] + 1] - first[axis];
    }
    float total = 0;
    EACH(z, DIMENSIONS - 1) EACH(y, 2) EACH(x, 2) {
      const bool merged = z < count[0] && y < count[1] && x < count[2];  // a branch would hold up later loads
      const float term = value(fine.point(first[0] + z * merged, first[1] + y * merged, first[2] + x * merged));
      total += merged ? term : 0;
    }
    return total;
  }
  // The same over only the red ones, of which each row has at most one.
  template <class Value>
  __device__ float sum_of_red(Shape fine, Point p, Value value) const {
    int first[3] = {}, end[3] = {1, 1, 1};
    EACH_AXIS(axis) first[axis] = along[axis][p.at[axis]], end[axis] = along[axis][p.at[axis] + 1];
    float total = 0;
    EACH(up, DIMENSIONS - 1) EACH(north, 2) {
      const int z = first[0] + up, y = first[1] + north, x = first[2] + (z + y + first[2]) % 2;
      if (z < end[0] && y < end[1] && x < end[2]) total += value(fine.point(z, y, x));
    }
    return total;
  }
};

// A face that crosses an axis, or with `crossed` = -1 a leak. `fine` is the shape of the `values`.
// `shares` are those of `Merging`.
template <class Values>
__device__ float coarse_value(Shape fine, Tables tables, Values values, const float* shares, int crossed, Point p) {
  const auto sum = [&](int offset) {
    return tables.sum(fine, p, [&](Point part) { return values[part.index + offset]; }, crossed);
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
  return middle / weakening;
}
