// A fix that removes the local memory and loses: 64 selects cost more than one load.
extern "C" __global__ void select_chain(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float weights[64], total = 0;
  for (int i = 0; i < 64; ++i) weights[i] = in[i * 256 + threadIdx.x];
  for (int p = 0; p < n; ++p) {
    const int wanted = (p * 7 + blockIdx.x) % 64;
#ifdef FIXED
    float picked = 0;
#pragma unroll
    for (int i = 0; i < 64; ++i) picked = i == wanted ? weights[i] : picked;
    total += picked;
#else
    total += weights[wanted];
#endif
  }
  out[t] = total;
}
