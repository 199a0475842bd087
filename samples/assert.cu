// The kernel fits its registers until the asserts claim some.
#include <cassert>
#ifdef FIXED
#define CHECK(condition) if (!(condition)) __trap()
#else
#define CHECK(condition) assert(condition)
#endif
extern "C" __global__ void __launch_bounds__(256, 4) with_assert(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float sums[52] = {};
#pragma unroll 1
  for (int p = 0; p < n; ++p) {
    const float x = in[p * 256 + threadIdx.x];
    CHECK(x >= 0);
#pragma unroll
    for (int i = 0; i < 52; ++i) sums[i] = fmaf(sums[i], x, i);
  }
  float total = 0;
#pragma unroll
  for (int i = 0; i < 52; ++i) total += sums[i];
  out[t] = total;
}
