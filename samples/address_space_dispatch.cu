// An atomic on a pointer of unknown origin first tests whether it points to local memory.
#include <cuda/atomic>
extern "C" __global__ void address_space_dispatch(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  __shared__ float* volatile targets[256];
  targets[threadIdx.x] = out + t;
  float* target = targets[threadIdx.x];
#ifdef FIXED
  __builtin_assume(__isGlobal(target));
#endif
  cuda::atomic_ref<float, cuda::thread_scope_device>(*target).store(in[t], cuda::memory_order_relaxed);
}
