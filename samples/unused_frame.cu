// The address is taken, so the bytes are reserved, but nothing reads or writes them.
extern "C" __global__ void unused_frame(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
#ifndef FIXED
  float scratch[16];
  if (n < 0) out[0] = reinterpret_cast<unsigned long long>(scratch) % 1000;
#endif
  out[t] = in[t];
}
