// Each thing that a bare instruction word does not tell: jump tables, callees, far branches and relocations.
#include <assert.h>

__device__ int counters[64];

__device__ __noinline__ float weigh(float* window, int at) { return window[at & 7] / counters[at & 63]; }

extern "C" __global__ void branches(float* data, const int* choices, int count) {
  float window[8];
  for (int i = 0; i < 8; ++i) window[i] = data[i];
  for (int i = threadIdx.x; i < count; i += blockDim.x) {
    assert(choices[i] >= 0);
    switch (choices[i]) {
      case 0: data[i] = weigh(window, i); break;
      case 1: data[i] = sinf(data[i]); break;
      case 2: data[i] = expf(data[i + 1]); break;
      case 3: atomicAdd(&counters[i & 63], 1); break;
      case 4: data[i] = __shfl_sync(choices[i + 1], data[i], 3); break;
      case 5: data[i] = logf(data[i + 2]); break;
      case 6: data[i] = sqrtf(data[i + 3]); break;
      case 7: data[i] = tanhf(data[i + 4]); break;
      case 8: data[i] = erff(data[i + 5]); break;
      case 9: data[i] = window[i & 7]; break;
      case 10:
      case 11: data[i] = atanf(data[i + 6]); break;
    }
  }
}
