#include "solver/form/form_tiles.hpp"

#include <fmt/core.h>

#include <numeric>

#include "ooc/core/error.hpp"
#include "ooc/tiles/planner.hpp"
#include "solver/form/data_product.hpp"

namespace eigenstream {

Invariants form_tiles(Context& context, const Source& input, ScalarType type, TiledMatrix& matrix,
                      const BlockWork& finished) {
  const FormedMatrix& formed = *as_formed(input);
  const DataUse use{matrix.cols, type, formed.formation()};
  Index widest = 1;
  Index largest = 0;
  Index all = 0;
  for (const Strip& strip : matrix.strips) {
    widest = std::max(widest, strip.cols.size());
    largest = std::max(largest, strip.tile.use(Access::read).bytes);
    all += strip.tile.use(Access::read).bytes;
  }
  const Allocated<ColumnSquares> squares(context, widest);
  squares.clear(context.compute());

  // Tiles that can all stay do, unless that would leave the data too little for deep products.
  const Index cache = context.scheduler().cache_bytes();
  const Index room =
      cache - all >= cache / 8 ? cache - all : std::max(cache - tiles_in_flight * largest, (cache - largest) / 2);
  HeldData data(context, input, use, room);
  const Index features = matrix.strips.empty() ? 0 : use.formation.features;
  for (const Range portion : data.portions({0, features})) {
    data.fetch(portion);
    const auto add = [&](Queue& queue, const Strip& strip) {
      if (portion.begin == 0) fill_zero(queue, strip.tile.view());
      data.for_each_piece(queue, strip.cols.begin, [&](AnyConstView piece) {
        strip.for_each_block(queue, {}, [&](Queue& q, Range rows, Range cols, AnyView block) {
          data.add_terms(q, piece, rows, cols, block);
        });
      });
      if (portion.end < features) return;
      strip.for_each_block(queue, {}, [&](Queue& q, Range rows, Range cols, AnyView block) {
        data.finish_block(q, rows, cols, block);
        const Index on_diagonal = intersect(rows, cols).size();
        squares.add(q, block.row_range({0, on_diagonal}));
        squares.add(q, block.row_range({on_diagonal, block.rows}), 2);
        finished(q, rows, cols, block);
      });
    };
    matrix.for_each_strip(context, {}, portion.begin == 0 ? Access::overwrite : Access::update,
                          static_cast<double>(portion.size()) / static_cast<double>(features), add);
  }
  const std::vector<double> sums = squares.sums(context);
  return {.scale = formed.scale(),
          .trace = formed.trace(),
          .frobenius = std::sqrt(context.workers().sum(std::accumulate(sums.begin(), sums.end(), 0.0)))};
}

void take_probes_from_data(Context& context, const Source& input, Fingerprint& fingerprint) {
  const AnyView probes = fingerprint.probes.right.view();
  const AnyView images = probes.col_range(probe_block(1));
  Matrix<Complex128> from_entries(probes.rows, probe_count);
  convert(images, from_entries.view());

  const Allocated<OneMatrix> buffers(context, probes.rows, 2 * probe_count, probes.type);
  const AnyView x = buffers.matrix.col_range(probe_block(0));
  const AnyView y = buffers.matrix.col_range(probe_block(1));
  context.put(probes.col_range(probe_block(0)), x);
  // One pass needs no more than a piece at a time, and so leaves the tiles where they are.
  const Index room = std::min(context.scheduler().cache_bytes(),
                              one_pass_bytes(product_use(probes.rows, probes.type, as_formed(input)->formation(),
                                                         probe_count, context.workers().size()),
                                             context.resources().kind));
  DataProduct(context, input, probes.type, probe_count, room).multiply(x, y);
  copy(context.compute(), y, y, fingerprint.invariants.scale / as_formed(input)->scale());
  const Matrix<Complex128> from_data = fetch(context, y);
  convert(from_data.view(), images);

  double squares = 0;
  double differences = 0;
  for (Index k = 0; k < probes.rows * probe_count; ++k) {
    squares += abs2(from_data.data()[k]);
    differences += abs2(from_data.data()[k] - from_entries.data()[k]);
  }
  const double error = differences == 0 ? 0 : std::sqrt(differences / squares);
  const double bound = accuracy_bound(probes.rows, probes.type);
  if (error <= bound) return;
  throw Error(ExitCode::check,
              fmt::format("the matrix that was formed differs from its data by {:.1e}, against a bound of {:.1e}",
                          error, bound),
              is_single(probes.type) ? "use --precision double, or suspect the device or a library"
                                     : "suspect the device or a library, and try another --device");
}

}  // namespace eigenstream
