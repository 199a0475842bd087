// A pointer to a local is kept in memory, so the local must have an address.
extern "C" __global__ void address_stored(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ float* volatile slots[256];
#ifdef FIXED
  __shared__ float totals[256];
  float& total = totals[threadIdx.x] = 0;
#else
  float total = 0;
#endif
  slots[threadIdx.x] = &total;
  for (int p = 0; p < n; ++p) *slots[threadIdx.x] += in[p * 256 + threadIdx.x];
  out[t] = total;
}
