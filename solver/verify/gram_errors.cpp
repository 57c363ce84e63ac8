#include "solver/verify/gram_errors.hpp"

#include "ooc/device/launch.hpp"
#include "solver/check/check.hpp"
#include "solver/verify/gram_kernels.hpp"

namespace eigenstream {

void note_gram_block(Context& context, double& worst, AnyView gram, Index offset) {
  const Index stripes = std::min<Index>(gram.rows, 32);
  dispatch(gram.type, [&]<Scalar T>() {
    launch(context.compute(), {stripes, gram.cols}, kernels::FoldGram<T>{gram.as<T>(), offset, stripes});
  });
  const Matrix<Complex128> errors = fetch(context, gram.row_range({0, stripes}));
  for (Index j = 0; j < gram.cols; ++j) {
    for (Index i = 0; i < stripes; ++i) note_error(worst, std::sqrt(abs2(errors(i, j))));
  }
}

}  // namespace eigenstream
