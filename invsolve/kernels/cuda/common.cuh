// What every kernel shares. Each of a kernel's arguments is eight bytes wide, as plans require.

using word = long long;
constexpr int LANES = 32;

#define EACH(index, count) _Pragma("unroll") for (int index = 0; index < (count); ++index)

__device__ int lane() { return threadIdx.x % LANES; }
__device__ int warp() { return threadIdx.x / LANES; }

// Hides how a pointer into global memory came about. Otherwise the compiler adds up its terms again at every access.
template <class T>
__device__ T* settled(T* pointer) {
#ifdef __CUDA_ARCH__
  asm("" : "+l"(pointer));
  __builtin_assume(__isGlobal(pointer));
#endif
  return pointer;
}

template <class T>
struct alignas(2 * sizeof(T)) Pair {
  T at[2];
  __device__ T& operator[](int i) { return at[i]; }
  __device__ T operator[](int i) const { return at[i]; }
};

struct Sum {
  template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};
struct Largest {
  template <class T> __device__ T operator()(T a, T b) const { return a > b || a != a ? a : b; }
};

template <class T, class Combine>
__device__ T reduce_warp(T value, Combine combine) {
  EACH(round, 5) value = combine(value, __shfl_xor_sync(~0u, value, 1 << round));
  return value;
}

// Combines one value from each thread of the block, always in the same order. Every thread gets the same total.
// Combining with zero must change nothing.
template <class T, class Combine>
__device__ T reduce_block(T value, Combine combine) {
  __shared__ T of_warps[LANES + 1];
  value = reduce_warp(value, combine);
  if (lane() == 0) of_warps[warp()] = value;
  __syncthreads();
  if (warp() == 0) value = reduce_warp(lane() < blockDim.x / LANES ? of_warps[lane()] : 0, combine);
  if (threadIdx.x == 0) of_warps[LANES] = value;
  __syncthreads();
  return of_warps[LANES];
}

template <class T, class Combine>
__device__ void reduce_block(T* total, T value, Combine combine) {
  value = reduce_block(value, combine);
  if (threadIdx.x == 0) *total = value;
}
