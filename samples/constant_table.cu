// Without `static`, every thread writes the table to its own stack before reading it.
extern "C" __global__ void constant_table(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
  static
#endif
  const short primes[32] = {2,  3,  5,  7,  11, 13, 17, 19, 23, 29, 31,  37,  41,  43,  47,  53,
                            59, 61, 67, 71, 73, 79, 83, 89, 97, 101, 103, 107, 109, 113, 127, 131};
  out[t] = primes[int(in[t] * 32)];
}
