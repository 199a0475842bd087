// Four blocks of 256 threads leave 64 registers a thread, and the sums alone need 80.
#ifdef FIXED
extern "C" __global__ void __launch_bounds__(256, 2)
#else
extern "C" __global__ void __launch_bounds__(256, 4)
#endif
launch_bounds(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float sums[80] = {};
#pragma unroll 1
  for (int p = 0; p < n; ++p) {
    const float x = in[p * 256 + threadIdx.x];
#pragma unroll
    for (int i = 0; i < 80; ++i) sums[i] = fmaf(sums[i], x, i);
  }
  float total = 0;
#pragma unroll
  for (int i = 0; i < 80; ++i) total += sums[i];
  out[t] = total;
}
