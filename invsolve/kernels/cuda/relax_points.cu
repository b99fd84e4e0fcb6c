// One relaxation step on a 3D grid, a thread for each point that the step updates.
//
// Steps are numbered as in relax_tiles.cu. A halo several points deep would take up most of a 3D
// tile, so here each step is a pass over memory.
//
// Defined by the caller: REAL, ORDER and UNIFORM.

using real = REAL;
using word = long long;
enum Order { JACOBI, LEXICOGRAPHIC, RED_BLACK };

#if UNIFORM
using Coefficient = double;
__device__ real at(Coefficient constant, word) { return constant; }
#else
using Coefficient = const real*;
__device__ real at(Coefficient values, word index) { return values[index]; }
#endif

// Gauss-Seidel works in place: `out` is `in`. Each row of the grid gets `slots` threads.
extern "C" __global__ void relax_points(
    real* out, const real* in, const real* __restrict__ source, Coefficient gain, Coefficient z_face,
    Coefficient y_face, Coefficient x_face, word batches, word nz, word ny, word nx, word sweeps,
    word reverse, double damping, word slots, word step) {
  const word thread = word(blockIdx.x) * blockDim.x + threadIdx.x, row = thread / slots, slot = thread % slots;
  if (row >= batches * nz * ny) return;
  word z = row / ny % nz, y = row % ny, x = slot;
  if (ORDER == RED_BLACK) x = 2 * slot + ((step + reverse + z + y) & 1);
  if (ORDER == LEXICOGRAPHIC) {
    const word front = step - z - y;  // where this row's first sweep has got to
    const word sweep = slot + max(0LL, (front - nx + 2) / 2);
    if (sweep >= sweeps) return;
    x = front - 2 * sweep;
    if (reverse) z = nz - 1 - z, y = ny - 1 - y, x = nx - 1 - x;
  }
  if (x < 0 || x >= nx) return;

  const word point = (z * ny + y) * nx + x, plane = ny * nx, here = row / (nz * ny) * nz * plane + point;
  real total = source[here];
  if (z > 0) total += at(z_face, point) * in[here - plane];
  if (z < nz - 1) total += at(z_face, point + plane) * in[here + plane];
  if (y > 0) total += at(y_face, point + z * nx) * in[here - nx];
  if (y < ny - 1) total += at(y_face, point + z * nx + nx) * in[here + nx];
  if (x > 0) total += at(x_face, point + z * ny + y) * in[here - 1];
  if (x < nx - 1) total += at(x_face, point + z * ny + y + 1) * in[here + 1];
  out[here] = at(gain, point) * total + (ORDER == JACOBI ? real(1 - damping) * in[here] : real(0));
}
