// The hierarchy and the red-black V-cycle of a small grid, by one block, with a barrier after each pass.
//
// Each level is padded, at the end of every axis, with points whose gain is zero. So one index serves all its arrays,
// and a sweep needs no coordinates. Every stride is odd, so the parity of the index is the colour.
//
// Defined by the caller: what the headers need, SWEEPS, and ROOM (for the padded points of all levels).

#include "coarsest.cuh"
#include "levels.cuh"

enum Colour { RED, BLACK };
enum Array { FACES, LEAK = 3, GAIN, SOURCE, ARRAYS };

// As small.py writes it. `tables` and `shares` say where those of the next coarsening begin.
struct Layout { int count[3], padded[3], start, tables[3], shares[3]; };

__shared__ float all_u[ROOM];

// The colours lie apart, so that a warp's points are neighbours in memory.
struct Index {
  int half, colour;
  __device__ Index(int half, int colour) : half(half), colour(colour) {}
  __device__ Index(int index) : half(index >> 1), colour(index & 1) {}
  __device__ Index operator+(int odd) const { return {half + (odd >> 1) + colour, 1 - colour}; }
};

struct Field {
  float* red;
  __device__ float& operator[](Index i) const { return (red + i.half)[i.colour * (ROOM / 2)]; }
};

template <class Visit>
__device__ void pass(int count, Visit visit) {
#pragma unroll 1
  for (int index = threadIdx.x; index < count; index += THREADS) visit(index);
  __syncthreads();
}

template <class Visit>
__device__ void pass(Shape shape, Visit visit) {
  pass(shape.size(), [&](int index) { visit(shape.point(index)); });
}

struct Level {
  Shape shape, padded;
  float* arrays;
  Field u;

  __device__ Field operator[](int array) const { return {arrays + array * ROOM}; }
  __device__ int index(Point p) const { return padded.point(p.at[0], p.at[1], p.at[2]).index; }
  __device__ float leak(Point p) const { return LEAKY ? (*this)[LEAK][index(p)] : 0; }
  __device__ float face(Point p, int axis, int side) const { return (*this)[axis][index(p) + side * stride(axis)]; }
  __device__ int stride(int axis) const { return padded.stride(axis); }

  __device__ float inflow(Index i) const {
    float total = (*this)[SOURCE][i];
    EACH_AXIS(axis) {
      const Index next = i + stride(axis);
      total += (*this)[axis][i] * u[i + -stride(axis)] + (*this)[axis][next] * u[next];
    }
    return total;
  }
  // The terms of u A u that a point's leak and lower faces give.
  __device__ float energy(Index i) const {
    float total = LEAKY ? (*this)[LEAK][i] * u[i] * u[i] : 0;
    EACH_AXIS(axis) {
      const float drop = u[i] - u[i + -stride(axis)];
      total += (*this)[axis][i] * drop * drop;
    }
    return total;
  }
  template <class Visit>
  __device__ void each_of(Colour colour, Visit visit) const {
    pass((shape.count[SLOWEST] * stride(SLOWEST) + 1 - colour) / 2, [&](int half) { visit(Index(half, colour)); });
  }
  __device__ void relax(Colour colour) const {
    each_of(colour, [&](Index i) { u[i] = (*this)[GAIN][i] * inflow(i); });
  }
};

struct Hierarchy {
  const Layout* layouts;
  const int* all_tables;
  const float* all_shares;
  float* arrays;
  double* inverse;
  int coarsest;

  __device__ Level operator[](int n) const {
    const Layout& own = layouts[n];
    return {{own.count[0], own.count[1], own.count[2]}, {own.padded[0], own.padded[1], own.padded[2]},
            settled(arrays + own.start / 2), {all_u + own.start / 2}};
  }
  __device__ Tables tables(int n) const {
    const int* starts = layouts[n].tables;
    return {{all_tables + starts[0], all_tables + starts[1], all_tables + starts[2]}};
  }

  template <class Real>
  __device__ void build(const Stencil<Real>& exact, Real scale) const {
    const Level finest = (*this)[0], last = (*this)[coarsest];
    pass(layouts[coarsest].start / 2 + (last.padded.size() + 1) / 2, [&](int half) {
      EACH(colour, 2) {
        const int at = half + colour * ROOM / 2;
        all_u[at] = 0;
        EACH(array, ARRAYS) if (array >= SLOWEST && (LEAKY || array != LEAK)) arrays[array * ROOM + at] = 0;
      }
    });
    each_array([&](int array, int crossed) {
      const Real* values = array == LEAK ? exact.leaks : exact.faces[crossed];
      pass(finest.shape.faces(crossed), [&](Point p) { finest[array][finest.index(p)] = values[p.index] * scale; });
    });
    for (int n = 0; n < coarsest; ++n) {
      const Level fine = (*this)[n], coarse = (*this)[n + 1];
      const Tables merging = tables(n);
      pass(fine.shape, [&](Point p) { fine[GAIN][fine.index(p)] = gain(fine, p, 1); });
      each_array([&](int array, int crossed) {
        const float* shares = all_shares + layouts[n].shares[max(crossed, 0)];
        pass(coarse.shape.faces(crossed), [&](Point p) {
          coarse[array][coarse.index(p)] = coarse_value(fine.padded, merging, fine[array], shares, crossed, p);
        });
      });
    }
    invert(last, inverse);
  }

  // From the finest level's SOURCE to its u.
  __device__ void v_cycle() const {
    for (int n = 0; n < coarsest; ++n) {
      const Level fine = (*this)[n], coarse = (*this)[n + 1];
      const Tables merging = tables(n);
      fine.each_of(RED, [&](Index i) { fine.u[i] = fine[GAIN][i] * fine[SOURCE][i]; });
      EACH(step, 2 * SWEEPS - 1) fine.relax(step % 2 ? RED : BLACK);
      // The last sweep leaves no residual at the black points.
      pass(coarse.shape, [&](Point p) {
        coarse[SOURCE][coarse.index(p)] = merging.sum_of_red(fine.padded, p, [&](Point part) {
          const Index i(part.index / 2, RED);
          const float gain = fine[GAIN][i];
          return fine.inflow(i) - (gain ? __fdividef(fine.u[i], gain) : fine[SOURCE][i]);
        });
      });
    }
    const Level last = (*this)[coarsest];
    const auto index = [&](int point) { return last.index(last.shape.point(point)); };
    apply_inverse(inverse, last.shape.size(), [&](int j) { return last[SOURCE][index(j)]; },
                  [&](int i, float value) { last.u[index(i)] = value; });
    __syncthreads();
    for (int n = coarsest - 1; n >= 0; --n) {
      const Level fine = (*this)[n], coarse = (*this)[n + 1];
      const Tables merging = tables(n);
      fine.each_of(RED, [&](Index i) {
        const Point p = fine.padded.point(2 * i.half);
        if (fine.shape.contains(p)) fine.u[i] += coarse.u[coarse.index(merging.parent(coarse.shape, p))];
      });
      EACH(step, 2 * SWEEPS) fine.relax(step % 2 ? RED : BLACK);
    }
  }

  template <class Visit>
  __device__ static void each_array(Visit visit) {
    EACH_AXIS(axis) visit(FACES + axis, axis);
    if (LEAKY) visit(LEAK, -1);
  }
};
