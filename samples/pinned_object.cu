// `volatile` makes every use of the variable a memory access.
extern "C" __global__ void pinned_object(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
  float highest = 0;
#else
  volatile float highest = 0;
#endif
  for (int p = 0; p < n; ++p) highest = fmaxf(highest, in[p * 256 + threadIdx.x]);
  out[t] = highest;
}
