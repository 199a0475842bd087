// A callee that makes calls of its own keeps its caller's registers on the stack. Build with -rdc=true.
__device__ __noinline__ float soften(float x) { return x / (1 + x); }
#ifdef FIXED
__device__ __forceinline__
#else
__device__ __noinline__
#endif
float blend(float a, float b) { return soften(a) * b + soften(b) * a; }
extern "C" __global__ void saved_registers(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  float total = 0;
  for (int p = 0; p < n; ++p) total += blend(in[p * 256 + threadIdx.x], p);
  out[t] = total;
}
