"""The whole converged solve on the CPU: conjugate gradients around a float32 V-cycle."""
