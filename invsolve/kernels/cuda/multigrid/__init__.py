"""The converged solve on a GPU: JAX holds the loop and the scalars, and these kernels touch the fields."""
