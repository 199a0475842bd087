// Calls that separate compilation, or a pointer, hides from the caller.
#define KERNEL extern "C" __global__ void

struct Shape { __device__ virtual float area() const = 0; };
struct Disc : Shape { float r; __device__ float area() const override { return r * r * 3.14f; } };
struct Box : Shape { float w, h; __device__ float area() const override { return w * h; } };
__device__ __noinline__ float measure(const Shape& shape) { return shape.area(); }
KERNEL shapes(const float* in, float* out) {
  Disc disc;
  Box box;
  disc.r = in[threadIdx.x], box.w = in[1], box.h = in[threadIdx.x + 2];
  const float first = measure(disc);
  out[threadIdx.x] = first + measure(box);
}

__device__ int is_odd(int n, const int* w);
__device__ __noinline__ int is_even(int n, const int* w) { return n ? is_odd(n - 1, w) * w[n] + 1 : 1; }
__device__ __noinline__ int is_odd(int n, const int* w) { return n ? is_even(n - 1, w) * w[n + 1] - 1 : 0; }
KERNEL parity(int* out, const int* w) { out[threadIdx.x] = is_even(out[threadIdx.x], w); }

KERNEL by_pointer(float (*step)(float, float*), const float* in, float* out) {
  float state[2] = {in[0], in[1]};
  out[threadIdx.x] = step(in[threadIdx.x], state) + state[0] + state[1];
}

KERNEL bessel(double* out, int n) { out[threadIdx.x] = jn(n, out[threadIdx.x]) + lgamma(out[0]); }
