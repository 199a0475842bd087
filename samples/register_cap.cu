// The cap is below what the sums need. -maxrregcount=40 does the same to every kernel of a file.
#ifdef FIXED
extern "C" __global__ void __maxnreg__(64)
#else
extern "C" __global__ void __maxnreg__(40)
#endif
register_cap(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float sums[48] = {};
#pragma unroll 1
  for (int p = 0; p < n; ++p) {
    const float x = in[p * 256 + threadIdx.x];
#pragma unroll
    for (int i = 0; i < 48; ++i) sums[i] = fmaf(sums[i], x, i);
  }
  float total = 0;
#pragma unroll
  for (int i = 0; i < 48; ++i) total += sums[i];
  out[t] = total;
}
