"""Native CPU and CUDA code, and the one bridge from JAX to it.

Importing this package loads neither Numba nor CUDA: that waits until a kernel is compiled.
"""
