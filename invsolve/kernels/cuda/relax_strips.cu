// LEVELS red-black steps of a uniform 2D stencil in one pass over memory, with no barrier.
//
// A block is one warp. It walks up a strip of the grid, four columns a thread, with each level a row
// behind the one before and all of them in registers. Strips overlap by LEVELS points or more on every side.
// A step overwrites one colour unread, so from launch to launch only the other travels, packed. The
// gain is left out until the last launch, which writes both colours.
//
// The steps are linear, so their result is that from zero, plus that from u with no source. Unless SOURCED,
// a launch works out the latter, which is cheaper, and `source` is the former, packed.
//
// Defined by the caller: REAL, SOURCED, LAST, LEVELS (even), STAGES (a power of 2), PAIRED (rows have an
// even length), and UNROLL (even, and small: a loop that overflows the instruction cache runs at half the speed).

#include "common.cuh"

using real = REAL;
constexpr int COLUMNS = 4, HALO = (LEVELS + 3) / 4 * 4, CORE_WIDTH = LANES * COLUMNS - 2 * HALO;
// With no source, the weight along y is applied only once in so many levels. Float32 has less range to spare.
constexpr int PERIOD = sizeof(real) / 2;
static_assert(SOURCED || LEVELS % PERIOD == 0);

// Rows are copied to shared memory several ahead, which hides the wait and takes no registers.
template <class T>
__device__ void start_copy(T* shared, const real* from, bool inside) {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(unsigned(__cvta_generic_to_shared(shared))),
               "l"(from), "n"(sizeof(T)), "r"(inside ? int(sizeof(T)) : 0) : "memory");
#else
  *shared = inside ? *reinterpret_cast<const T*>(from) : T{};
#endif
}

__device__ void end_row() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

__device__ void wait_for_oldest_row() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(STAGES - 2) : "memory");
#endif
}

// A launch may start early, which hides its start-up. It must then wait before it touches global memory.
// Letting the next one in sooner, by launch_dependents, was slower on an H200.
__device__ void wait_for_previous_launch() {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// A row of u and of the source, as the lanes read it.
struct Staged { Pair<real> u[LANES], source[1 + SOURCED][LANES]; };

// What a level keeps of the row that it updates next: the other colour there, and the update but for
// the row above. Only the last multiply-add then waits for the level before.
struct Level { Pair<real> others, partial; };

// Each strip is cut into pieces `height` rows tall, an even number.
extern "C" __global__ void __launch_bounds__(LANES, 8) relax_strips(
    real* __restrict__ out, const real* __restrict__ in, const real* __restrict__ source, double gain, double y_face,
    double x_face, word rows, word columns, word reverse, word height, word pieces, word strips, word from_zero) {
  const int ny = rows, nx = columns, pitch = (nx + COLUMNS - 1) / COLUMNS * 2;
  const unsigned strip = blockIdx.x % unsigned(strips), piece = blockIdx.x / unsigned(strips) % unsigned(pieces);
  const word member = blockIdx.x / unsigned(strips * pieces);
  // Starting a row lower in reverse puts the colour that goes first in the same place.
  const int x = strip * CORE_WIDTH - HALO + lane() * COLUMNS, bottom = piece * int(height) - int(reverse);
  const int top = min(bottom + int(height), ny), first_row = bottom - LEVELS;
  const bool in_core = unsigned(lane() * COLUMNS - HALO) < CORE_WIDTH;

  // Weights of zero keep u zero in the columns outside the grid.
  real y_weight[COLUMNS], x_weight[COLUMNS], scale = 1;
  EACH(k, PERIOD) scale *= gain * y_face;
  bool inside[COLUMNS];
  EACH(c, COLUMNS) {
    inside[c] = unsigned(x + (PAIRED ? c & 2 : c)) < nx;
    y_weight[c] = inside[c] ? gain * y_face : 0, x_weight[c] = inside[c] ? x_face * (SOURCED ? gain : 1 / y_face) : 0;
  }

  // Beyond its first and last rows the grid goes on as its mirror image, negated. So u stays zero between the two.
  const auto sign = [&](int y) -> real { return unsigned(y) < ny ? 1 : -1; };
  const auto owns = [&](int y) { return in_core && y >= max(bottom, 0) && y < top; };
  __shared__ Staged staged[STAGES];
  in += member * ny * pitch + x / 2;
  source += SOURCED ? member * ny * nx + x : member * ny * pitch + x / 2;
  const auto fetch = [&](int y, Staged& stage) {
    const bool wanted = y < top + LEVELS && y != -1 && y != ny;
    const int row = min(max(y, -2 - y), 2 * ny - y);
    start_copy(&stage.u[lane()], in + row * pitch, wanted && inside[0] && !from_zero);
    if (!SOURCED) start_copy(&stage.source[0][lane()], source + (y - LEVELS) * pitch, owns(y - LEVELS) && inside[0]);
    EACH(c, SOURCED * COLUMNS) {
      Pair<real>& pair = stage.source[c / 2][lane()];
      if (!PAIRED) start_copy(&pair.at[c % 2], source + row * nx + c, wanted && inside[c]);
      else if (c % 2 == 0) start_copy(&pair, source + row * nx + c, wanted && inside[c]);
    }
    end_row();
  };
  wait_for_previous_launch();
  EACH(i, STAGES - 1) fetch(first_row + i, staged[i]);

  const int out_pitch = LAST ? nx : pitch;
  out += (member * ny + first_row - LEVELS) * out_pitch + (LAST ? x : x / 2);
  Level levels[LEVELS] = {};
  Pair<real> sources[LEVELS][2] = {};
#pragma unroll 1
  for (unsigned start = 0; start < top + LEVELS - first_row; start += UNROLL) {
    EACH(i, UNROLL) {
      const int y = first_row + start + i;
      const Staged& stage = staged[(start + i) % STAGES];
      wait_for_oldest_row();
      Pair<real> above = stage.u[lane()], others;
      EACH(k, LEVELS - 1) EACH(half, 2) sources[LEVELS - 1 - k][half] = sources[LEVELS - 2 - k][half];
      EACH(half, 1 + SOURCED) sources[0][half] = stage.source[half][lane()];
      fetch(y + STAGES - 1, staged[(start + i + STAGES - 1) % STAGES]);
      EACH(half, 2) {
        above.at[half] *= sign(y);
        EACH(j, 2 * SOURCED) sources[0][half].at[j] *= sign(y);
      }

      // Level k finishes row y - k - 1 and begins row y - k, where its colour is in the odd columns or the even.
      const int odd = i % 2;
      EACH(k, LEVELS) {
        const real beyond = odd ? __shfl_down_sync(~0u, above.at[0], 1) : __shfl_up_sync(~0u, above.at[1], 1);
        Pair<real> finished, &partial = levels[k].partial;
        others = levels[k].others;
        EACH(half, 2) {
          const real beside = half == odd ? above.at[half] + beyond : above.at[0] + above.at[1];
          const int c = 2 * half + odd;
          finished.at[half] = partial.at[half] + (SOURCED ? y_weight[c ^ 1] * above.at[half] : above.at[half]);
          if (!SOURCED && (k + 1) % PERIOD == 0) finished.at[half] *= scale;
          partial.at[half] = (SOURCED ? sources[k][half].at[odd] + y_weight[c] * others.at[half] : others.at[half]) +
                             x_weight[c] * beside;
        }
        levels[k].others = above, above = finished;
      }

      if (!SOURCED) EACH(half, 2) above.at[half] += sources[0][0].at[half];
      if (owns(y - LEVELS) && !LAST && inside[0]) *reinterpret_cast<Pair<real>*>(out) = above;
      if (owns(y - LEVELS) && LAST) EACH(half, 2) {
        Pair<real> pair;
        pair.at[1 - odd] = real(gain) * above.at[half], pair.at[odd] = real(gain) * others.at[half];
        if (PAIRED && inside[2 * half]) *reinterpret_cast<Pair<real>*>(out + 2 * half) = pair;
        EACH(j, 2) if (!PAIRED && inside[2 * half + j]) out[2 * half + j] = pair.at[j];
      }
      out += out_pitch;
    }
  }
}
