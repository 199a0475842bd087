// printf takes its arguments in a buffer on the stack, even if it never runs.
#include <cstdio>
extern "C" __global__ void with_printf(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
#ifndef FIXED
  if (in[t] < 0) printf("negative input %f at %d\n", in[t], t);
#endif
  out[t] = sqrtf(in[t]);
}
