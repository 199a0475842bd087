// Built with -G, every object lives on the stack. Built without, none of these does.
struct Point { float x, y; };
__device__ float dot(const Point& a, const Point& b) { return a.x * b.x + a.y * b.y; }
extern "C" __global__ void debug_build(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  const Point a = {in[t], in[t + 1]}, b = {in[t + 2], in[t + 3]};
  out[t] = dot(a, b);
}
