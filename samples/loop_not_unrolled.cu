// The counter of a loop that stays a loop is a run-time index.
extern "C" __global__ void loop_not_unrolled(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float window[16], total = 0;
  for (int i = 0; i < 16; ++i) window[i] = in[t + i];
  for (int p = 0; p < n; ++p) {
#ifdef FIXED
#pragma unroll
#else
#pragma unroll 1
#endif
    for (int i = 0; i < 16; ++i) total = fmaf(total, 0.5f, window[i]);
  }
  out[t] = total;
}
