// The SIMD kernels in AVX-512. The complex types do without, since they take the longest to compile.
#include "batch/dense/cpu/simd.hpp"

namespace eigenstream::batch {

EIGENSTREAM_PACKS(float, wide_vector_bytes)
EIGENSTREAM_PACKS(double, wide_vector_bytes)
EIGENSTREAM_PACK(MixedLu, double, wide_vector_bytes)

}  // namespace eigenstream::batch
