#include "solver/form/held_data.hpp"

#include "ooc/device/launch.hpp"
#include "ooc/tiles/transfer.hpp"
#include "solver/form/form_kernels.hpp"
#include "solver/form/packed_product.hpp"

namespace eigenstream {
namespace {

/// Packed genotypes travel as the bits of single-precision numbers.
constexpr ScalarType packed_word = ScalarType::float32;
constexpr Index samples_in_word = 16;

/// A smaller matrix has no product that gains from the half-precision units.
constexpr Index least_order_for_halves = 2048;

/// Gives each of many cores a task.
constexpr Index packed_depth = 6144;

/// Deep enough for a product's full rate. Very many features are summed in about as many pieces as a piece has terms,
/// which rounds least.
Index usual_depth(DeviceKind kind, Index features) {
  return std::max<Index>(kind == DeviceKind::cuda ? 1024 : 256, std::llround(std::sqrt(static_cast<double>(features))));
}

}  // namespace

DataBuffers::DataBuffers(Layout& layout, const DataUse& use, const DataBlocking& blocking) {
  const bool packed = use.formation.recipe == Recipe::kinship;
  const bool kernel = use.formation.recipe == Recipe::rbf;
  const Index words = ceil_div(use.n, samples_in_word);
  held = packed ? layout.take(words, blocking.held, packed_word) : layout.take(use.n, blocking.held, use.type);
  levels = layout.take(4, packed ? blocking.held : 0, use.type);
  unpacked = layout.take(words * samples_in_word, packed && !blocking.stays_packed ? blocking.depth : 0, use.type);
  inner = layout.take(blocking.depth, kernel ? 0 : use.vectors, use.type);
  strip = layout.take(use.n, kernel && use.vectors > 0 ? blocking.strip : 0, use.type);
  squares = layout.take<double>(use.n, kernel ? 1 : 0);
  means = layout.take<double>(use.n, squares.cols);
  halves = layout.take_bytes(blocking.halves_bytes);
}

DataBlocking fit_data(const DataUse& use, DeviceKind kind, Index room) {
  const Index features = std::max<Index>(use.formation.features, 1);
  const bool stays_packed = kind == DeviceKind::cpu && use.formation.recipe == Recipe::kinship && use.vectors > 0;
  const Index depth = stays_packed ? packed_depth : usual_depth(kind, features);
  DataBlocking blocking{.held = features,
                        .depth = std::min(features, depth),
                        .strip = std::min(use.n, depth),
                        .stays_packed = stays_packed};
  if (kind == DeviceKind::cuda && is_single(use.type) && use.formation.is_product() && use.vectors == 0 &&
      use.n >= least_order_for_halves) {
    blocking.halves_bytes = std::clamp<Index>(room / 8, 0, (use.n + 8192) * 3 * 1024 * 2 * (size_of(use.type) / 4));
  }
  const auto fits = [&] { return measure<DataBuffers>(use, blocking) <= room; };
  if (fits()) return blocking;

  // What serves the products gets half of the room at most, and the features have the rest.
  for (blocking.held = 1; measure<DataBuffers>(use, blocking) > room / 2 && blocking.depth + blocking.strip > 2;) {
    blocking.depth = ceil_div(blocking.depth, 2);
    blocking.strip = ceil_div(blocking.strip, 2);
  }
  for (Index step = features; step > 0; step = step == 1 ? 0 : ceil_div(step, 2)) {
    blocking.held += step;
    if (blocking.held > features || !fits()) blocking.held -= step;
  }
  if (blocking.held > blocking.depth && blocking.held < features)
    blocking.held = round_down(blocking.held, blocking.depth);
  return blocking;
}

Index data_bytes(const DataUse& use, DeviceKind kind, Index room) {
  return measure<DataBuffers>(use, fit_data(use, kind, room));
}

Index one_pass_bytes(DataUse use, DeviceKind kind) {
  // Each strip of a kernel needs all the features.
  if (use.formation.is_product())
    use.formation.features = std::min(use.formation.features, 2 * usual_depth(kind, use.formation.features));
  return data_bytes(use, kind, std::numeric_limits<Index>::max());
}

HeldData::HeldData(Context& context, const Source& input, const DataUse& use, Index room)
    : context_(context),
      input_(input),
      matrix_(*as_formed(input)),
      blocking_(fit_data(use, context.resources().kind, room)),
      buffers_(context, use, blocking_) {
  put_real_column(context, matrix_.kernel().squares, buffers_.squares);
  put_real_column(context, matrix_.kernel().means, buffers_.means);
}

void HeldData::fetch(Range portion) {
  if (portion == held_) return;
  held_ = {};
  const Range places = portion - portion.begin;
  const Genotypes* genotypes = matrix_.genotypes();
  const auto read = [&](Index row, Index col, AnyView part) {
    input_.read(0, 0, {});
    if (genotypes == nullptr) return matrix_.read_prepared(row, portion.begin + col, part);
    for (Index j = 0; j < part.cols; ++j) {
      genotypes->read_packed(
          row * samples_in_word, portion.begin + col + j,
          {part.col_range({j, j + 1}).data, static_cast<std::size_t>(part.rows * size_of(part.type))});
    }
  };
  read_to_device(context_, buffers_.held.col_range(places), read, matrix_.prepared_grain());
  if (genotypes != nullptr) {
    AnyMatrix rounded(4, places.size(), buffers_.levels.type);
    convert(matrix_.levels().col_range(portion), rounded.view());
    context_.put(rounded.view(), buffers_.levels.col_range(places));
  }
  held_ = portion;
}

void HeldData::for_each_piece(Queue& queue, Index first_row, const std::function<void(AnyConstView)>& work) const {
  // Reading nothing gives way to a signal.
  input_.read(0, 0, {});
  const Index n = matrix_.info().rows;
  const Range bytes{first_row / 4, ceil_div(n, 4)};
  const auto unpack = [&]<std::floating_point R>(Range some) {
    const View<const std::uint8_t> packed{reinterpret_cast<const std::uint8_t*>(buffers_.held.data), bytes.end,
                                          held_.size(), buffers_.held.ld * size_of(packed_word)};
    const View<kernels::FourSamples<R>> unpacked{reinterpret_cast<kernels::FourSamples<R>*>(buffers_.unpacked.data),
                                                 bytes.end, some.size(), buffers_.unpacked.ld / 4};
    launch(queue, {bytes.size(), some.size()},
           kernels::UnpackGenotypes<R>{packed(bytes, some), buffers_.levels.as<R>().col_range(some),
                                       unpacked.row_range(bytes)});
  };
  for (const Range some : split({0, held_.size()}, blocking_.depth)) {
    if (matrix_.genotypes() == nullptr) {
      work(buffers_.held.col_range(some));
      continue;
    }
    is_single(buffers_.unpacked.type) ? unpack.operator()<float>(some) : unpack.operator()<double>(some);
    work(buffers_.unpacked.corner(n, some.size()));
  }
}

void HeldData::add_product(Queue& queue, AnyConstView x, AnyView y) const {
  if (!blocking_.stays_packed) {
    return for_each_piece(queue, 0, [&](AnyConstView piece) {
      const AnyView inner = buffers_.inner.corner(piece.cols, x.cols);
      gemm(queue, Op::adjoint, Op::plain, 1, piece, x, 0, inner);
      gemm(queue, Op::plain, Op::plain, 1, piece, inner, 1, y);
    });
  }
  const View<const std::uint32_t> words{reinterpret_cast<const std::uint32_t*>(buffers_.held.data), buffers_.held.rows,
                                        held_.size(), buffers_.held.ld};
  const auto add = [&]<std::floating_point R>(Range some) {
    const cpu::PackedMarkers<R> markers{words.col_range(some), buffers_.levels.as<R>().col_range(some)};
    const View<R> inner = buffers_.inner.as<R>().corner(some.size(), x.cols);
    queue.run_on_host([=] { cpu::add_packed_product<R>(markers, x.as<R>(), inner, y.as<R>()); });
  };
  // Reading nothing gives way to a signal.
  input_.read(0, 0, {});
  for (const Range some : split({0, held_.size()}, blocking_.depth))
    is_single(y.type) ? add.operator()<float>(some) : add.operator()<double>(some);
}

void HeldData::add_terms(Queue& queue, AnyConstView piece, Range rows, Range cols, AnyView block) const {
  const AnyConstView x = piece.row_range(rows);
  const AnyConstView y = piece.row_range(cols);
  if (!matrix_.kernel().by_differences) return gemm(queue, Op::plain, Op::adjoint, 1, x, y, 1, block, buffers_.halves);
  dispatch(block.type, [&]<Scalar T>() {
    launch(queue, {block.rows, block.cols}, kernels::AddDistances<T>{x.as<T>(), y.as<T>(), block.as<T>()});
  });
}

void HeldData::finish_block(Queue& queue, Range rows, Range cols, AnyView block) const {
  if (const KernelTerms& terms = matrix_.kernel(); !matrix_.formation().is_product()) {
    dispatch(block.type, [&]<Scalar T>() {
      launch(queue, {block.rows, block.cols},
             kernels::FinishKernel<T>{block.as<T>(), rows.begin, cols.begin,
                                      terms.by_differences ? nullptr : buffers_.squares.data, buffers_.means.data,
                                      terms.gamma, matrix_.scale(), terms.less_one});
    });
  }
  if (rows.begin == cols.begin) impose(queue, kernels::Pattern::hermitian, block.corner(cols.size(), cols.size()));
}

}  // namespace eigenstream
