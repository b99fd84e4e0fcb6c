"""Relaxation on NVIDIA GPUs, compiled by NVRTC."""
