// Taking the address of a kernel parameter copies it to every thread's stack.
struct Curve { float knots[64]; };
__device__ __noinline__ float height(const Curve& curve, float x) { return curve.knots[int(x * 64)]; }
extern "C" __global__ void parameter_copy(const float* in, float* out, int n,
#ifdef FIXED
                                          const __grid_constant__ Curve curve) {
#else
                                          const Curve curve) {
#endif
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  out[t] = height(curve, in[t]);
}
