// A large input for benchmarks.interfaces: CUTLASS GEMMs and CUB sorts, most with tiles too large for their registers.
// nvcc -cubin -arch sm_90 -lineinfo -std=c++17 --expt-relaxed-constexpr -I CUTLASS/include gemms.cu
#include <cutlass/cutlass.h>
#include <cutlass/gemm/device/gemm.h>
#include <cub/cub.cuh>
using namespace cutlass;
template <class T, int M, int N, int WM, int WN>
using Simt = gemm::device::Gemm<T, layout::RowMajor, T, layout::ColumnMajor, T, layout::RowMajor, T, arch::OpClassSimt, arch::Sm80,
   gemm::GemmShape<M,N,8>, gemm::GemmShape<WM,WN,8>>;
using Big = Simt<double,128,128,64,64>;
using Wide = Simt<float,256,128,128,64>;
using Fits = Simt<float,128,128,32,64>;
using Tensor = gemm::device::Gemm<half_t, layout::RowMajor, half_t, layout::ColumnMajor, half_t, layout::RowMajor, float, arch::OpClassTensorOp, arch::Sm80,
   gemm::GemmShape<256,128,32>, gemm::GemmShape<128,64,32>, gemm::GemmShape<16,8,16>>;
template <class G> void go() { G g; g(typename G::Arguments{}); }
template <int ITEMS> __global__ void __launch_bounds__(512, 2) sort_tile(double* keys) {
  using Sort = cub::BlockRadixSort<double, 512, ITEMS>;
  extern __shared__ char raw[];
  double mine[ITEMS];
  cub::LoadDirectBlocked(threadIdx.x, keys, mine);
  Sort(*reinterpret_cast<typename Sort::TempStorage*>(raw)).Sort(mine);
  cub::StoreDirectBlocked(threadIdx.x, keys, mine);
}
void all() { go<Big>(); go<Wide>(); go<Fits>(); go<Tensor>(); sort_tile<16><<<1,512>>>(0); sort_tile<24><<<1,512>>>(0); }
