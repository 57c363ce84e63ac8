// The SIMD kernels in AVX2 on x86-64, and elsewhere in the vectors that every processor has.
#include "batch/dense/cpu/simd.hpp"

namespace eigenstream::batch {

#define INSTANTIATE(T) EIGENSTREAM_PACKS(T, usual_vector_bytes)
EIGENSTREAM_FOR_EACH_SCALAR(INSTANTIATE)
EIGENSTREAM_PACK(MixedLu, double, usual_vector_bytes)
EIGENSTREAM_PACK(MixedLu, Complex128, usual_vector_bytes)

}  // namespace eigenstream::batch
