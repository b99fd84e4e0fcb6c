// Compiled and loaded before the fused backend is chosen, to learn whether NVRTC and the driver serve this GPU.

extern "C" __global__ void probe() {}
