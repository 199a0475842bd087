// A reference to one of two objects needs both to have an address.
struct Hit { float distance, u, v, w; };
#ifdef FIXED
__device__ Hit nearer(Hit a, Hit b) { if (b.distance < a.distance) return b; return a; }
#else
__device__ const Hit& nearer(const Hit& a, const Hit& b) { return b.distance < a.distance ? b : a; }
#endif
extern "C" __global__ void pointer_select(const float* in, float* out, int n) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  const Hit* hits = reinterpret_cast<const Hit*>(in);
  Hit nearest = {2, 0, 0, 0};
  for (int p = 0; p < n; ++p) nearest = nearer(nearest, hits[p * 256 + threadIdx.x]);
  out[t] = nearest.distance + nearest.u + nearest.v + nearest.w;
}
