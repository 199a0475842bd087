// Objects that the text of a line does not name. Each `expect:` comment stands on the line to blame, and gives the
// variable, its type, its bytes and the member that is indexed.
#define KERNEL extern "C" __global__ void
#define NEWEST(i) ring[(i) & 63]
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
  float history[40];
};

KERNEL behind_a_view(const float* in, float* out, int n) {
  float samples[96];
  FILL(samples, 96);
  const auto odd = every(2, samples + 1);
  out[threadIdx.x] = odd[n];  // expect: samples float[96] 384
}

KERNEL inside_a_macro(const float* in, float* out, int n) {
  float ring[64];
  FILL(ring, 64);
  out[threadIdx.x] = NEWEST(n + threadIdx.x);  // expect: ring float[64] 256
}

KERNEL one_member(const float* in, State* states, int n) {
  State state = states[threadIdx.x];
  state.history[n] += in[state.count];  // expect: state State 176 state.history
  states[threadIdx.x] = state;
}

template <class T, int N> __device__ __forceinline__ T ranked(const float* in, int rank) {
  T sorted[N];
  FILL(sorted, N);
  return sorted[rank];  // expect: sorted double[45] 360
}
KERNEL in_a_template(const float* in, double* out, int n) {
  out[threadIdx.x] = ranked<double, 45>(in, n);
}

KERNEL small_beside_large(const float* in, float* out, int n) {
  float2 pair = make_float2(in[0], in[1]);
  float table[31];
  FILL(table, 31);
  out[0] = table[n];  // expect: table float[31] 124
  out[1] = reinterpret_cast<volatile float*>(&pair)[n & 1];  // expect: pair float2 8
}

KERNEL index_before_the_start(const float* in, float* out, int n, int m) {
  float low[48], middle[64], high[80];
  FILL(low, 48);
  FILL(middle, 64);
  FILL(high, 80);
  out[0] = low[47 - n];  // expect: low float[48] 192
  out[1] = middle[m - 1];  // expect: middle float[64] 256
  out[2] = high[n - 20];  // expect: high float[80] 320
}
