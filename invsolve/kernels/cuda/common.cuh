// What every kernel shares. Each of a kernel's arguments is eight bytes wide, as plans require.

using word = long long;
constexpr int LANES = 32;

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

__device__ int lane() { return threadIdx.x % LANES; }
__device__ int warp() { return threadIdx.x / LANES; }

template <class T>
struct alignas(2 * sizeof(T)) Pair { T at[2]; };

struct Sum {
  template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};
struct Largest {
  template <class T> __device__ T operator()(T a, T b) const { return b > a ? b : a; }
};

// Combines one value from each thread of the block, always in the same order, into `*total`.
template <class T, class Combine>
__device__ void reduce_block(T* total, T value, Combine combine) {
  __shared__ T of_warps[LANES];
  EACH(round, 5) value = combine(value, __shfl_down_sync(~0u, value, 16 >> round));
  if (lane() == 0) of_warps[warp()] = value;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int other = 1; other < blockDim.x / LANES; ++other) value = combine(value, of_warps[other]);
    *total = value;
  }
  __syncthreads();
}
