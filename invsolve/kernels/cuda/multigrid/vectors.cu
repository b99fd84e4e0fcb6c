// The passes of conjugate gradients over the finest level. Each block leaves its own sums, for JAX to add up.

#include "vectors.cuh"

// The direction times its image, face by face, so that no term is negative.
extern "C" __global__ void curvature(
    STENCIL_ARGUMENTS(float), const float* __restrict__ direction, float* __restrict__ sums, word nz, word ny,
    word nx, word batch, word sharing) {
  const Share share(batch);
  const auto stencil = GIVEN_STENCIL(float, share.member);
  direction = settled(direction + share.start(stencil.shape));
  float total = 0;
  share.each_point(stencil.shape, [&](Point p) {
    const float here = direction[p.index];
    float grounding = stencil.leak(p);
    EACH_AXIS(axis) {
      const float drop = here - stencil.shape.neighbour(direction, p, axis, 0);
      total += stencil.face(p, axis, 0) * drop * drop;
      if (p.at[axis] + 1 == stencil.shape.count[axis]) grounding += stencil.face(p, axis, 1);
    }
    total += grounding * here * here;
  });
  reduce_block(sums + share.member * share.parts + share.part, total, Sum());
}

// Hands the new residual to the V-cycle. The bounds leave it the registers to have all its loads under way at once.
extern "C" __global__ void __launch_bounds__(256, 4) advance(
    STENCIL_ARGUMENTS(real), const float* __restrict__ direction, const real* __restrict__ steps,
    const real* __restrict__ cycle_scales, real* __restrict__ solution, real* __restrict__ residual,
    float* __restrict__ cycle_source, real* __restrict__ sums, word nz, word ny, word nx, word batch, word sharing) {
  const Share share(batch);
  const auto stencil = GIVEN_STENCIL(real, share.member);
  const word start = share.start(stencil.shape);
  Advance move = {stencil, settled(direction + start), settled(solution + start), settled(residual + start),
                  steps[share.member]};
  cycle_source = settled(cycle_source + start);
  const real cycle_scale = cycle_scales[share.member];
  share.each_point(stencil.shape, [&](Point p) { cycle_source[p.index] = cycle_scale * move(p); });
  sums += share.member * share.parts + share.part;
  reduce_block(sums, move.squares, Sum());
  reduce_block(sums + gridDim.x, move.largest_move, Largest());
  reduce_block(sums + 2 * gridDim.x, move.largest_value, Largest());
}

// Gives the solution the source's units. The sums are the squares of source / unit - A u.
extern "C" __global__ void verify(
    STENCIL_ARGUMENTS(real), const real* __restrict__ source, const real* __restrict__ solution,
    const real* __restrict__ units, real* __restrict__ u, real* __restrict__ sums, word nz, word ny, word nx,
    word batch, word sharing) {
  const Share share(batch);
  const auto stencil = GIVEN_STENCIL(real, share.member);
  const word start = share.start(stencil.shape);
  source = settled(source + start), solution = settled(solution + start), u = settled(u + start);
  const real unit = units[share.member];
  real misfit = 0;
  share.each_point(stencil.shape, [&](Point p) {
    const real left = source[p.index] / unit - stencil.image(solution, p);
    u[p.index] = unit * solution[p.index];
    misfit += left * left;
  });
  reduce_block(sums + share.member * share.parts + share.part, misfit, Sum());
}
