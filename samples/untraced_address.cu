// Inline PTX reads local memory at an address that comes from data.
extern "C" __global__ void untraced_address(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float x = in[t];
#ifndef FIXED
  if (n < 0) asm volatile("ld.local.f32 %0, [%1];" : "=f"(x) : "l"((long long)in[0]));
#endif
  out[t] = x;
}
