// sin keeps a buffer for huge arguments, which these never are.
extern "C" __global__ void math_slow_path(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  double total = 0;
#ifdef FIXED
  for (int p = 0; p < n; ++p) total += sinpi(double(in[p * 256 + threadIdx.x]));
#else
  for (int p = 0; p < n; ++p) total += sin(3.141592653589793 * in[p * 256 + threadIdx.x]);
#endif
  out[t] = total;
}
