// One warpgroup gives up more registers than it can spare. Build for sm_90a.
#ifdef FIXED
constexpr int FEW = 56, MANY = 224;
#else
constexpr int FEW = 24, MANY = 240;
#endif
template <int N> __device__ float polynomials(const float* in, int n) {
  float sums[N] = {}, total = 0;
#pragma unroll 1
  for (int p = 0; p < n; ++p)
    for (int i = 0; i < N; ++i) sums[i] = fmaf(sums[i], in[p * 384 + threadIdx.x], i);
  for (int i = 0; i < N; ++i) total += sums[i];
  return total;
}
extern "C" __global__ void __launch_bounds__(384, 1) warp_role_budget(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x < 128) {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(FEW));
    out[t] = polynomials<32>(in, n);
  } else {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(MANY));
    out[t] = polynomials<64>(in, n);
  }
}
