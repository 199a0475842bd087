// 320 sums cannot fit in 255 registers. Two passes of 160 can.
#ifdef FIXED
constexpr int TILE = 160;
#else
constexpr int TILE = 320;
#endif
extern "C" __global__ void hardware_limit(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float total = 0;
#pragma unroll 1
  for (int first = 0; first < 320; first += TILE) {
    float sums[TILE] = {};
#pragma unroll 1
    for (int p = 0; p < n; ++p)
#pragma unroll
      for (int i = 0; i < TILE; ++i) sums[i] = fmaf(sums[i], in[p * 256 + threadIdx.x], i % 160);
#pragma unroll
    for (int i = 0; i < TILE; ++i) total += sums[i];
  }
  out[t] = total;
}
