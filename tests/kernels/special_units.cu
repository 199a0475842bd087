// Instructions whose operands span several registers: tensor cores, bulk copies, textures, surfaces and atomics.
#include <cuda_fp16.h>

#define KERNEL extern "C" __global__ void
#define T threadIdx.x

KERNEL textures(cudaTextureObject_t t, const float4* in, float4* out, float* one) {
  const float4 p = in[T];
  out[T] = tex2D<float4>(t, p.x, p.y);
  out[T + 32] = tex3D<float4>(t, p.x, p.y, p.z);
  out[T + 64] = tex2DLayered<float4>(t, p.y, p.x, (int)p.z);
  out[T + 96] = tex2DLod<float4>(t, p.w, p.y, p.z);
  out[T + 128] = tex2Dgather<float4>(t, p.x, p.w, 1);
  out[T + 160] = texCubemap<float4>(t, p.z, p.y, p.x);
  out[T + 192] = tex2DGrad<float4>(t, p.x, p.y, {p.z, p.w}, {p.w, p.x});
  one[T] = tex1Dfetch<float>(t, T) + tex1D<float2>(t, p.x).y + tex2D<float>(t, p.z, p.w);
}

KERNEL surfaces(cudaSurfaceObject_t s, int n) {
  const float4 a = surf2Dread<float4>(s, T * 16, n);
  surf3Dwrite(make_float2(a.x + a.w, a.y + a.z), s, T * 8, n, blockIdx.x);
  surf1Dwrite(surf1Dread<int>(s, T * 4) + 1, s, T * 4);
}

KERNEL halves(__half2* h, __half scale, __half limit) {
  const __half2 x = __hfma2(h[T], __half2half2(scale), h[T + 32]);
  h[T] = __hbgt2(x, __half2half2(limit)) ? x : __hmul2(x, __half2half2(scale));
}

KERNEL atomics(int* i, unsigned long long* u, double* d, __half2* h, float* f) {
  __shared__ unsigned long long wide[32];
  __shared__ int narrow[32];
  i[T] = atomicCAS(i + 64, T, i[1]) + atomicAdd(narrow + T, i[2]) + atomicCAS(narrow + i[3], 1, T);
  u[T] = atomicCAS(u + 64, u[1], u[2]) + atomicExch(wide + T, u[3]) + atomicCAS(wide + i[4], u[4], u[5]);
  d[T] = atomicAdd(d + 64 + T, d[1]) + atomicMax(u + 99, u[6]) + __match_any_sync(~0u, u[7]);
  atomicAdd(h + T, h[99]);
  atomicAdd(f + T, f[99]);
  atomicAdd(d + 128 + T, d[2]);
#if __CUDA_ARCH__ >= 900
  ((float4*)f)[T + 64] = atomicAdd((float4*)f + T, ((float4*)f)[99]);
#endif
}

KERNEL warp_mma(const unsigned* in, float* out, double* d) {
  __shared__ unsigned tile[512];
  const unsigned at = __cvta_generic_to_shared(tile + T * 4);
  unsigned a[4], b[2] = {in[T], in[T + 32]}, h[2] = {in[T + 64], in[T + 96]};
  float c[4] = {out[0], out[1], out[2], out[3]};
  int n[4] = {1, 2, (int)in[0], (int)in[1]};
  tile[T] = b[0];
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(a[0]), "=r"(a[1]), "=r"(a[2]), "=r"(a[3]) : "r"(at));
#define SUMS(k, x) "+" #k(x[0]), "+" #k(x[1]), "+" #k(x[2]), "+" #k(x[3])
#define FACTORS "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1])
#define FULL " {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%8}, {%0,%1,%2,%3};"
               : SUMS(f, c) : FACTORS);
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f16.f16.f16.f16 {%0,%1}, {%2,%3}, {%6}, {%0,%1};"
               : "+r"(h[0]), "+r"(h[1]) : FACTORS);
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%6}, {%0,%1};"
               : "+r"(n[0]), "+r"(n[1]) : FACTORS);
#if __CUDA_ARCH__ >= 800
  asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32" FULL : SUMS(f, c) : FACTORS);
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32" FULL : SUMS(f, c) : FACTORS);
  asm volatile("mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32" FULL : SUMS(r, n) : FACTORS);
  asm volatile("mma.sp::ordered_metadata.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"
               " {%0,%1,%2,%3}, {%4,%5}, {%8,%9}, {%0,%1,%2,%3}, %6, 0;" : SUMS(f, c) : FACTORS);
  asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+d"(d[T]), "+d"(d[T + 32]) : "d"(d[T + 64]), "d"(d[T + 96]));
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(at), "l"(in + T * 4));
#endif
#if __CUDA_ARCH__ >= 890
  asm volatile("mma.sync.aligned.m16n8k32.row.col.f32.e4m3.e4m3.f32" FULL : SUMS(f, c) : FACTORS);
#endif
  out[T] = c[0] + c[1] + c[2] + c[3] + n[0] + n[1] + n[2] + n[3] + h[0] + h[1];
}

#if __CUDA_ARCH__ >= 900
KERNEL bulk_copies(const void* map, char* data, int x, int y, int z) {
  __shared__ alignas(128) char tile[1024];
  __shared__ unsigned long long barrier;
  const unsigned to = __cvta_generic_to_shared(tile), bar = __cvta_generic_to_shared(&barrier);
  unsigned long long state;
  asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(bar));
  asm volatile("prefetch.tensormap [%0];" ::"l"(map));
  asm volatile("mbarrier.arrive.expect_tx.shared.b64 %0, [%1], %2;" : "=l"(state) : "r"(bar), "r"(x));
  asm volatile("cp.async.bulk.tensor.2d.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1, {%3,%4}], [%2];"
               ::"r"(to), "l"(map), "r"(bar), "r"(x), "r"(y));
  asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"
               ::"r"(to), "l"(data), "r"(bar));
  asm volatile("{.reg .pred p; W: mbarrier.try_wait.shared.b64 p, [%0], %1; @!p bra W;}" ::"r"(bar), "l"(state));
  asm volatile("cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2,%3,%4}], [%1];"
               ::"l"(map), "r"(to), "r"(x), "r"(y), "r"(z));
  asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {%2,%3}], [%1];"
               ::"l"(map), "r"(to), "r"(z), "r"(y));
  asm volatile("cp.async.bulk.prefetch.tensor.2d.L2.global [%0, {%1,%2}];" ::"l"(map), "r"(y), "r"(x));
  asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;" ::"l"(data), "r"(to));
  asm volatile("cp.async.bulk.commit_group;");
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
KERNEL warpgroup_mma(const unsigned long long* tiles, const uint4* in, float* out) {
  float c[8] = {}, *e = c + 4;
  const uint4 a = in[T];
  asm volatile("wgmma.fence.sync.aligned;");
  asm volatile("wgmma.mma_async.sync.aligned.m64n16k16.f32.f16.f16 {%0,%1,%2,%3,%4,%5,%6,%7}, %8, %9, 1, 1, 1, 0, 0;"
               : SUMS(f, c), SUMS(f, e) : "l"(tiles[0]), "l"(tiles[1]));
  asm volatile("wgmma.mma_async.sync.aligned.m64n16k32.f32.e4m3.e4m3 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9,%10,%11},"
               " %12, 1, 1, 1;" : SUMS(f, c), SUMS(f, e) : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "l"(tiles[2]));
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
  for (int i = 0; i < 8; ++i) out[T * 8 + i] = c[i];
}
#endif

#ifdef __CUDA_ARCH_FEAT_SM100_ALL
KERNEL tensor_memory(unsigned long long a, unsigned long long b, unsigned shape, unsigned* out, float2* pairs) {
  __shared__ unsigned base;
  __shared__ unsigned long long barrier;
  unsigned r[4];
  asm volatile("tcgen05.alloc.cta_group::1.sync.aligned.shared::cta.b32 [%0], 32;"
               ::"r"((unsigned)__cvta_generic_to_shared(&base)));
  const unsigned at = base;
  asm volatile("tcgen05.cp.cta_group::1.128x256b [%0], %1;" ::"r"(at), "l"(a));
  asm volatile("tcgen05.mma.cta_group::1.kind::f16 [%0], %1, %2, %3, 1;" ::"r"(at), "l"(a), "l"(b), "r"(shape));
  asm volatile("tcgen05.mma.cta_group::1.kind::i8 [%0], [%1], %2, %3, 1;" ::"r"(at), "r"(at + 8), "l"(b), "r"(shape));
  asm volatile("tcgen05.commit.cta_group::1.mbarrier::arrive::one.b64 [%0];" ::"l"(&barrier));
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x4.b32 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3]) : "r"(at));
  asm volatile("tcgen05.st.sync.aligned.16x128b.x2.b32 [%4], {%0,%1,%2,%3};" : SUMS(r, r) : "r"(at));
  asm volatile("tcgen05.ld.sync.aligned.16x256b.x1.b32 {%0,%1,%2,%3}, [%4];" : SUMS(r, r) : "r"(at));
  out[T] = r[0] + r[1] + r[2] + r[3];
  pairs[T] = __ffma2_rn(pairs[T], pairs[T + 32], __fmul2_rn(pairs[T + 64], make_float2(pairs[0].x, pairs[0].x)));
  asm volatile("tcgen05.dealloc.cta_group::1.sync.aligned.b32 %0, 32;" ::"r"(at));
}
#endif
