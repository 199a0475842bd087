// Three unrelated causes of local memory in one kernel.
#include <cstdio>

__device__ float gain_for(const float* gains, float x) { return gains[int(x * 16)]; }

extern "C" __global__ void __launch_bounds__(256, 5) three_causes(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float gains[16], sums[48] = {};
  for (int i = 0; i < 16; ++i) gains[i] = in[t + i];
#pragma unroll 1
  for (int p = 0; p < n; ++p) {
    const float gain = gain_for(gains, in[p * 256 + threadIdx.x]);
    for (int i = 0; i < 48; ++i) sums[i] = fmaf(sums[i], gain, i);
  }
  float total = 0;
  for (int i = 0; i < 48; ++i) total += sums[i];
  if (total < 0) printf("negative total in thread %d\n", t);
  out[t] = total;
}
