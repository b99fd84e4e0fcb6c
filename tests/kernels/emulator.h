// Just enough of CUDA to run one block of a kernel on the CPU, each of its threads as a coroutine.

#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <utility>

#define __global__
#define __device__
#define __shared__ static
#define __launch_bounds__(...)
#define __fdividef(a, b) ((a) / (b))

using std::fabs, std::max, std::min, std::sqrt;
struct int2 { int x, y; };
static struct { unsigned x; } threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

static jmp_buf scheduler, threads[1024];
static bool started[1024], finished[1024];
static std::function<void()> body;

// Switching contexts costs a system call, so it only serves to give each thread its stack.
static void pause() {
  if (!_setjmp(threads[threadIdx.x])) _longjmp(scheduler, 1);
}
static void resume() {
  static char stacks[1024][32768];
  if (_setjmp(scheduler)) return;
  if (std::exchange(started[threadIdx.x], true)) _longjmp(threads[threadIdx.x], 1);
  ucontext_t context;
  getcontext(&context);
  context.uc_stack = {stacks[threadIdx.x], 0, sizeof stacks[0]};
  makecontext(&context, [] { for (;; pause()) body(), finished[threadIdx.x] = true; }, 0);
  setcontext(&context);
}

struct Barrier {
  unsigned arrived, generation;
  void wait(unsigned threads) {
    const unsigned mine = generation;
    if (++arrived == threads) arrived = 0, ++generation;
    while (generation == mine) pause();
  }
};
static Barrier block_barrier, warp_barriers[32];

// The value that each lane of this warp passes. Two sets take turns, so one barrier is enough.
static const double* exchange(double value) {
  static double values[32][2][32];
  const unsigned warp = threadIdx.x / 32, turn = warp_barriers[warp].generation % 2;
  values[warp][turn][threadIdx.x % 32] = value;
  warp_barriers[warp].wait(32);
  return values[warp][turn];
}

// A warp runs until it meets a barrier of the block, so one that lacks a barrier gets far ahead of the others.
static void run_block() {
  std::fill_n(finished, blockDim.x, false);
  while (std::count(finished, finished + blockDim.x, false)) {
    for (unsigned warp = 0; 32 * warp < blockDim.x; ++warp) {
      for (unsigned seen = ~warp_barriers[warp].generation; seen != warp_barriers[warp].generation;) {
        seen = warp_barriers[warp].generation;
        for (threadIdx.x = 32 * warp; threadIdx.x < min(32 * warp + 32, blockDim.x); ++threadIdx.x) {
          if (!finished[threadIdx.x]) resume();
        }
      }
    }
  }
}

template <class T>
T from_word(long long word) {
  static_assert(sizeof(T) == sizeof word);
  T value;
  std::memcpy(&value, &word, sizeof word);
  return value;
}

template <class... Types, size_t... PLACES>
void apply(void (*kernel)(Types...), const long long* words, std::index_sequence<PLACES...>) {
  kernel(from_word<Types>(words[PLACES])...);
}

// After the kernel's own arguments come the counts of blocks and of threads.
template <class... Types>
long long run(void (*kernel)(Types...), long long block, const long long* words) {
  blockIdx.x = block, gridDim.x = words[sizeof...(Types)], blockDim.x = words[sizeof...(Types) + 1];
  body = [=] { apply(kernel, words, std::index_sequence_for<Types...>()); };
  run_block();
  return 0;
}

}  // namespace emulator

static void __syncthreads() { emulator::block_barrier.wait(blockDim.x); }

template <class T>
T __shfl_down_sync(unsigned, T value, int distance) {
  const unsigned lane = threadIdx.x % 32, from = lane + distance;
  return emulator::exchange(value)[from < 32 ? from : lane];
}
template <class T>
T __shfl_up_sync(unsigned mask, T value, int distance) { return __shfl_down_sync(mask, value, -distance); }

template <class T>
T __shfl_xor_sync(unsigned, T value, int bits) { return emulator::exchange(value)[threadIdx.x % 32 ^ bits]; }

static bool __any_sync(unsigned, bool vote) {
  const double* votes = emulator::exchange(vote);
  return std::count(votes, votes + 32, 1.0) > 0;
}
static bool __all_sync(unsigned mask, bool vote) { return !__any_sync(mask, !vote); }

#define EMULATE(kernel) \
  extern "C" __attribute__((visibility("default"))) long long emulated_##kernel(long long block, long long* words) { \
    return emulator::run(kernel, block, words); \
  }
