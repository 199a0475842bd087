// A function that is not inlined can reach the array only through memory.
#ifdef FIXED
__device__ __forceinline__
#else
__device__ __noinline__
#endif
void shift_in(float* history, float x) {
  for (int i = 3; i > 0; --i) history[i] = history[i - 1];
  history[0] = fmaf(history[3], 0.5f, x);
}
extern "C" __global__ void address_escapes(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float history[4] = {};
  for (int p = 0; p < n; ++p) shift_in(history, in[p * 256 + threadIdx.x]);
  out[t] = history[0] + history[1] + history[2] + history[3];
}
