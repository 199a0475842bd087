// Making an object brings all its virtual methods into the kernel, though the kernel calls none of them.
struct Filter {
  const Filter* next;
#ifndef FIXED
  virtual
#endif
  __device__ float apply(float x) const { return next ? x * next->apply(x) + 1 : x; }
};
extern "C" __global__ void unreachable_code(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (n < 0) new (out) Filter{};
  out[t] = in[t];
}
