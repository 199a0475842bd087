// A size known only at run time moves the stack pointer itself.
#include <alloca.h>
extern "C" __global__ void with_alloca(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  const int count = min(n, 8);
#ifdef FIXED
  out[t] = in[t + int(in[t] * count)];
#else
  float* recent = static_cast<float*>(alloca(count * sizeof(float)));
  for (int i = 0; i < count; ++i) recent[i] = in[t + i];
  out[t] = recent[int(in[t] * count)];
#endif
}
