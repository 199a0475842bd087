// Each level of a recursive call needs a frame of its own.
__device__ float settle(float x, int depth) {
#ifdef FIXED
  for (int i = 0; i < depth; ++i) x = __cosf(x);
  return x;
#else
  return depth ? __cosf(settle(x, depth - 1)) : x;
#endif
}
extern "C" __global__ void recursion(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  out[t] = settle(in[t], min(n, 16));
}
