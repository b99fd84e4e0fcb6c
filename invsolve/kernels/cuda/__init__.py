"""Relaxation and the converged solve on NVIDIA GPUs, compiled by NVRTC."""
