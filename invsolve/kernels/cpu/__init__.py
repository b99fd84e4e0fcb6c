"""Vectorised, threaded relaxation on the CPU, compiled by Numba."""
