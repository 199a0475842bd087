// A large struct passed by value is copied to the stack. Build with -rdc=true.
struct Row { float cells[128]; };
#ifdef FIXED
__device__ __noinline__ float ends(const Row& row) {
#else
__device__ __noinline__ float ends(Row row) {
#endif
  return row.cells[0] + row.cells[127];
}
extern "C" __global__ void stack_arguments(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  out[t] = ends(reinterpret_cast<const Row*>(in)[threadIdx.x]);
}
