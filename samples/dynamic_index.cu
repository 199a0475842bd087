// A histogram of its own for each thread, indexed by data.
extern "C" __global__ void dynamic_index(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
  __shared__ float columns[256][33];
  float* bins = columns[threadIdx.x];
#else
  float bins[32];
#endif
  for (int i = 0; i < 32; ++i) bins[i] = 0;
  for (int p = 0; p < n; ++p) {
    const float x = in[p * 256 + threadIdx.x];
    bins[int(x * 32)] += x;
  }
  float most = 0;
  for (int i = 0; i < 32; ++i) most = fmaxf(most, bins[i]);
  out[t] = most;
}
