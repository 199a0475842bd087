// The bounds allow 64 registers. ptxas stays at 32 and spills, so that two blocks fit an SM.
#ifdef FIXED
extern "C" __global__ void __launch_bounds__(1024, 1)
#else
extern "C" __global__ void __launch_bounds__(1024)
#endif
compiler_choice(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float kept[24], total = 1;
  for (int i = 0; i < 24; ++i) kept[i] = in[t + i * n];
  for (int p = 0; p < n; ++p) total += in[p * 256 + threadIdx.x];
  for (int i = 0; i < 24; ++i) total = fmaf(total, 0.5f, kept[i]);
  out[t] = total;
}
