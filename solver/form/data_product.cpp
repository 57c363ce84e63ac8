#include "solver/form/data_product.hpp"

#include "ooc/tiles/collectives.hpp"
#include "solver/state/tiled_matrix.hpp"

namespace eigenstream {

DataUse product_use(Index n, ScalarType type, Formation formation, Index vectors, int workers) {
  if (formation.is_product()) formation.features = ceil_div(formation.features, workers);
  return {n, type, formation, vectors};
}

DataProduct::DataProduct(Context& context, const Source& input, ScalarType type, Index vectors, Index room,
                         Sharing sharing)
    : context_(context),
      formation_(as_formed(input)->formation()),
      place_(sharing == Sharing::workers ? context.workers().rank() : 0),
      sharers_(sharing == Sharing::workers ? context.workers().size() : 1),
      // Workers take a kernel's strips in turn, so they must cut the same ones.
      data_(context, input, product_use(input.info().rows, type, formation_, vectors, sharers_),
            sharers_ > 1 ? -std::llround(context.workers().max(-static_cast<double>(room))) : room) {}

void DataProduct::multiply(AnyConstView x, AnyView y, double share) {
  fill_zero(context_.compute(), y);
  formation_.is_product() ? add_through_features(x, y, share) : add_kernel_strips(x, y, share);
  if (sharers_ > 1) sum_over_workers(context_, y);
}

void DataProduct::add_through_features(AnyConstView x, AnyView y, double share) {
  const Range mine{formation_.features * place_ / sharers_, formation_.features * (place_ + 1) / sharers_};
  const auto add = [&](Queue& queue) { data_.add_product(queue, x, y); };
  for (const Range portion : data_.portions(mine)) {
    data_.fetch(portion);
    context_.scheduler().run(
        Task{{}, add, share * static_cast<double>(portion.size()) / static_cast<double>(mine.size())});
  }
}

void DataProduct::add_kernel_strips(AnyConstView x, AnyView y, double share) {
  Queue& queue = context_.compute();
  const auto strips = split({0, y.rows}, data_.buffers().strip.cols);
  for (Index k = place_; k < std::ssize(strips); k += sharers_) {
    const Range cols = strips[k];
    const Range rows{cols.begin, y.rows};
    const AnyView block = data_.buffers().strip.corner(rows.size(), cols.size());
    fill_zero(queue, block);
    for (const Range portion : data_.portions({0, formation_.features})) {
      data_.fetch(portion);
      data_.for_each_piece(queue, rows.begin,
                           [&](AnyConstView piece) { data_.add_terms(queue, piece, rows, cols, block); });
    }
    data_.finish_block(queue, rows, cols, block);
    context_.scheduler().run(Task{{},
                                  [&](Queue& q) { add_hermitian_product(q, rows, cols, block, x, y); },
                                  share * sharers_ / static_cast<double>(strips.size())});
  }
}

void center_kernel(Context& context, FormedMatrix& kernel) {
  const Index n = kernel.info().rows;
  const ScalarType type = make_scalar_type(is_complex_type(kernel.info().type), false);
  const Allocated<OneMatrix> buffers(context, n, 2, type);
  const AnyView ones = buffers.matrix.col_range({0, 1});
  const AnyView sums = buffers.matrix.col_range({1, 2});
  put_real_column(context, std::vector<double>(n, 1), ones);
  DataProduct(context, kernel, type, 1, context.scheduler().cache_bytes()).multiply(ones, sums);
  kernel.subtract_means(fetch_real_column(context, sums));
}

}  // namespace eigenstream
