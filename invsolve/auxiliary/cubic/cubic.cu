// The passes of out = A p^3 inside a halo one cell wide, as passes.py lists them.
//
// Memory is the limit, so a thread takes POINTS cells, a block's width apart, and issues all of
// their loads before it needs any.
//
// Defined by the caller: REAL, INDEX, PASS, POINTS and THREADS.

using real = REAL;
using cell = INDEX;  // 32 bits where they suffice: dividing 64-bit integers would outlast the loads
using word = long long;
enum Pass { FORWARD, TANGENT, BACKWARD };

__device__ bool inside(cell position, cell length) { return position > 0 && position < length - 1; }

// `third` is dp or the cotangent. `fourth` is dA, or receives the gradient in p.
extern "C" __global__ void __launch_bounds__(THREADS) cubic(
    const real* __restrict__ p, const real* __restrict__ a, const real* third, real* fourth, real* last,
    word count, word nz, word ny, word nx) {
  const cell first = cell(blockIdx.x) * (POINTS * THREADS) + threadIdx.x;
  real ps[POINTS], as[POINTS], thirds[POINTS], fourths[POINTS];
#pragma unroll
  for (int k = 0; k < POINTS; ++k) {
    const cell at = min(first + k * THREADS, cell(count - 1));
    ps[k] = p[at], as[k] = a[at];
    if (PASS != FORWARD) thirds[k] = third[at];
    if (PASS == TANGENT) fourths[k] = fourth[at];
  }
#pragma unroll
  for (int k = 0; k < POINTS; ++k) {
    const cell at = first + k * THREADS, row = at / cell(nx), plane = row / cell(ny);
    if (at >= cell(count)) return;
    const bool interior = inside(at % cell(nx), nx) && inside(row % cell(ny), ny) && inside(plane % cell(nz), nz);
    const real square = ps[k] * ps[k], by_p = 3 * as[k] * square, by_a = square * ps[k];
    if (PASS == FORWARD) last[at] = interior ? as[k] * by_a : 0;
    if (PASS == TANGENT) last[at] = interior ? by_p * thirds[k] + by_a * fourths[k] : 0;
    if (PASS == BACKWARD) fourth[at] = interior ? by_p * thirds[k] : 0, last[at] = interior ? by_a * thirds[k] : 0;
  }
}
