// The arrays are large because recent compilers turn small indexed ones into selects.
// Each `expect:` comment stands on the line to blame, and names the reason and the variable.
#include <cuda/std/array>
#include <cstdio>

#define KERNEL extern "C" __global__ void
#define AT(array, i) array[(i) & 63]

struct Stack {
  int items[24], top = 0;
  __device__ void push(int value) { items[top++] = value; }
  __device__ int pop() { return items[--top]; }
};

template <class T, int N> struct Small {
  T data[N];
  __device__ T& operator[](int i) { return data[i]; }
};

KERNEL through_method(const int* tree, int* out) {
  Stack pending;
  int total = 0;
  pending.items[0] = threadIdx.x, pending.top = 1;
  while (pending.top) {
    const int node = pending.pop(); total += node; if (tree[node]) { pending.push(tree[node]); pending.push(node + 1); }  // expect: dynamic-index pending
  }
  out[threadIdx.x] = total;
}

KERNEL through_operator(const float* in, float* out, const int* where) {
  Small<float, 320> row;
  for (int i = 0; i < 320; ++i) row[i] = in[i * 32 + threadIdx.x];
  out[threadIdx.x] = row[where[threadIdx.x]];  // expect: dynamic-index row
}

KERNEL through_library(const float* in, float* out, int pick) {
  cuda::std::array<float, 320> values;
  for (int i = 0; i < 320; ++i) values[i] = in[i * 32 + threadIdx.x];
  out[threadIdx.x] = values[pick];  // expect: dynamic-index values
}

KERNEL through_pointer(const float* in, float* out, int pick) {
  float storage[320];
  float* upper = storage + 4;
  for (int i = 0; i < 320; ++i) storage[i] = in[i * 32 + threadIdx.x];
  out[threadIdx.x] = *(upper + pick);  // expect: dynamic-index storage
}

KERNEL through_macro(const float* in, float* out) {
  float ring[320];
  for (int i = 0; i < 320; ++i) ring[i] = in[i * 32 + threadIdx.x];
  out[threadIdx.x] = AT(ring, threadIdx.x);  // expect: dynamic-index ring
}

KERNEL through_lambda(const float* in, float* out, int pick) {
  float taps[320];
  for (int i = 0; i < 320; ++i) taps[i] = in[i * 32 + threadIdx.x];
  auto tap = [&](int i) { return taps[i]; };  // expect: dynamic-index taps
  out[threadIdx.x] = tap(pick) + 1;
}

KERNEL two_arrays_one_index(const float* in, float* out, int pick) {
  float real[320], imaginary[400];
  for (int i = 0; i < 320; ++i) real[i] = in[i * 32 + threadIdx.x];
  for (int i = 0; i < 400; ++i) imaginary[i] = in[i * 64 + threadIdx.x];
  out[threadIdx.x] = real[pick] * imaginary[pick];  // expect: dynamic-index real, dynamic-index imaginary
}

KERNEL one_of_two_arrays(const float* in, float* out, int pick) {
  float fixed[64], moving[64];
  for (int i = 0; i < 64; ++i) fixed[i] = in[i], moving[i] = in[i * 32 + threadIdx.x];
  for (int i = 0; i < 64; ++i) out[i * 32 + threadIdx.x] = fixed[i] * moving[(i + pick) & 63];  // expect: dynamic-index moving
}

KERNEL index_from_an_array(const int* in, float* out) {
  int order[320];
  float score[400];
  for (int i = 0; i < 320; ++i) order[i] = in[i * 32 + threadIdx.x];
  for (int i = 0; i < 400; ++i) score[i] = out[i * 32 + threadIdx.x];
  out[threadIdx.x] = score[order[threadIdx.x & 63]];  // expect: dynamic-index order, dynamic-index score
}

KERNEL appended(const float* in, float* out, int n) {
  float kept[64] = {};
  int count = 0;
#pragma unroll 1
  for (int i = 0; i < 64; ++i)
    if (in[i * 32 + threadIdx.x] > 0) kept[count++] = in[i];  // expect: dynamic-index kept
  for (int i = 0; i < 64; ++i) out[i * 32 + threadIdx.x] = kept[i];
}

KERNEL array_of_parameters(float* a, float* b, float* c, float* d, float* e, float* f, float* g, float* h) {
  float* planes[8] = {a, b, c, d, e, f, g, h};
  planes[blockIdx.y][threadIdx.x] = 0;  // expect: dynamic-index planes
}

struct Shape { int extents[320]; };
KERNEL written_parameter(Shape shape, int* out, int axis) {
  shape.extents[axis] = 1;  // expect: parameter-copy shape
  int size = 1;
  for (int i = 0; i < 320; ++i) size *= shape.extents[i];
  out[threadIdx.x] = size;
}

__device__ __noinline__ void divide(int a, int b, int* quotient) { *quotient += a / b; }
KERNEL scalar_result(int* out, int n) {
  int quotient = n;
  divide(out[threadIdx.x], n, &quotient);  // expect: address-escapes quotient
  out[threadIdx.x] = quotient;
}

__device__ __noinline__ float median(const float* in, int rank) {
  float window[9];
  for (int i = 0; i < 9; ++i) window[i] = in[i] * in[i + 9];
  return window[rank];  // expect: dynamic-index window
}
KERNEL array_of_a_callee(const float* in, float* out, int rank) { out[threadIdx.x] = median(in + threadIdx.x, rank); }

KERNEL array_after_trig(const double* in, double* out, int pick) {
  const double angle = sin(in[threadIdx.x]);  // expect: math-slow-path
  double powers[64];
  for (int i = 0; i < 64; ++i) powers[i] = angle * in[i];
  out[threadIdx.x] = powers[pick];  // expect: dynamic-index powers
}

KERNEL array_and_float_trig(const float* in, float* out, int pick) {
  float phases[64];
  for (int i = 0; i < 64; ++i) phases[i] = in[i * 32 + threadIdx.x];
  const float wave = cosf(in[threadIdx.x]);  // expect: math-slow-path
  out[threadIdx.x] = wave * phases[int(wave + pick)];  // expect: dynamic-index phases
}

KERNEL volatile_and_printf(const int* in, int* out, int n) {
  volatile int seen[4] = {};  // expect: pinned-object seen
  for (int i = 0; i < n; ++i) seen[0] = seen[0] + in[i], seen[3] = seen[1] + seen[2];
  if (n < 0) printf("%d %d\n", n, in[0]);  // expect: printf
  out[threadIdx.x] = seen[0] + seen[3];
}

KERNEL ping_pong(const float* in, float* out, int n) {
  float even[64], odd[64] = {};
  for (int i = 0; i < 64; ++i) even[i] = in[i * 32 + threadIdx.x];
  float *from = even, *to = odd;
#pragma unroll 1
  for (int step = 0; step < n; ++step) {
    for (int i = 0; i < 64; ++i) to[i] = from[i] + from[(i + 1) % 64];  // expect: pointer-select even
    float* held = from;
    from = to, to = held;
  }
  out[threadIdx.x] = from[0];
}

KERNEL allowed(const float* in, float* out, int pick) {
  float accepted[320];
  for (int i = 0; i < 320; ++i) accepted[i] = in[i * 32 + threadIdx.x];
  out[threadIdx.x] = accepted[pick];  // why-local: allow(dynamic-index) expect: dynamic-index accepted
}
