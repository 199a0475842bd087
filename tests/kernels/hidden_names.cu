// Objects that the text of a line does not name. Each `expect:` comment stands on the line to blame, and gives the
// variable, its type, its bytes and the member that is indexed.
#define KERNEL extern "C" __global__ void
#define NEWEST(i) ring[(i) & 511]
#define FILL(array, count) \
  for (int j = 0; j < (count); ++j) (array)[j] = in[j * 32 + threadIdx.x]

template <class T> struct View {
  T* first;
  int step;
  __device__ T& operator[](int i) const { return first[i * step]; }
};
template <class T> __device__ View<T> every(int step, T* first) { return {first, step}; }

struct Tracked { int count; double weight; };
struct State : Tracked {
  float history[320];
};

KERNEL behind_a_view(const float* in, float* out, int n) {
  float samples[400];
  FILL(samples, 400);
  const auto odd = every(2, samples + 1);
  out[threadIdx.x] = odd[n];  // expect: samples float[400] 1600
}

KERNEL inside_a_macro(const float* in, float* out, int n) {
  float ring[512];
  FILL(ring, 512);
  out[threadIdx.x] = NEWEST(n + threadIdx.x);  // expect: ring float[512] 2048
}

KERNEL one_member(const float* in, State* states, int n) {
  State state = states[threadIdx.x];
  state.history[n] += in[state.count];  // expect: state State 1296 state.history
  states[threadIdx.x] = state;
}

template <class T, int N> __device__ __forceinline__ T ranked(const float* in, int rank) {
  T sorted[N];
  FILL(sorted, N);
  return sorted[rank];  // expect: sorted double[245] 1960
}
KERNEL in_a_template(const float* in, double* out, int n) {
  out[threadIdx.x] = ranked<double, 245>(in, n);
}

KERNEL small_beside_large(const float* in, float* out, int n) {
  float2 pair = make_float2(in[0], in[1]);
  float table[331];
  FILL(table, 331);
  out[0] = table[n];  // expect: table float[331] 1324
  out[1] = reinterpret_cast<volatile float*>(&pair)[n & 1];  // expect: pair float2 8
}

KERNEL index_before_the_start(const float* in, float* out, int n, int m) {
  float low[300], middle[320], high[340];
  FILL(low, 300);
  FILL(middle, 320);
  FILL(high, 340);
  out[0] = low[299 - n];  // expect: low float[300] 1200
  out[1] = middle[m - 1];  // expect: middle float[320] 1280
  out[2] = high[n - 20];  // expect: high float[340] 1360
}

KERNEL beside_an_unrolled_twin(const float* in, float* out) {
  float inner[24], outer[24];
  FILL(inner, 24); FILL(outer, 24);
#pragma unroll 1
  for (int i = 0; i < 24; ++i)
#pragma unroll
    for (int k = 0; k < 24; ++k) out[i * 24 + k] = inner[k] * outer[i];  // expect: outer float[24] 96
}

KERNEL behind_two_views(const float* in, float* out, int n) {
  float raw[330];
  FILL(raw, 330);
  const View<float> all{raw, 1};
  const auto same = all;
  out[threadIdx.x] = same[n];  // expect: raw float[330] 1320
}

template <class F> __device__ void repeat(int n, F body) {
  for (int i = 0; i < n; ++i) body(i);
}
namespace {
template <class T> __global__ void in_a_lambda(const float* in, float* out, int n) {
  T taps[310];
  FILL(taps, 310);
  repeat(n, [&](int i) {
    out[i] = taps[i];  // expect: taps float[310] 1240
  });
}
}  // namespace
void launch() { in_a_lambda<float><<<1, 1>>>(nullptr, nullptr, 0); }
