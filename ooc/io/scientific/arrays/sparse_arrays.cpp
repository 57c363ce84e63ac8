#include "ooc/io/scientific/arrays/sparse_arrays.hpp"

#include "ooc/core/error.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/scattered.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {

void Sequence::refuse() const { throw usage_error(name_ + " does not fit its sparse matrix", "save the file again"); }

Complex128 Sequence::take() {
  constexpr Index piece_size = 65536;
  if (taken_ == size_) refuse();
  if (taken_ % piece_size == 0) {
    const Index count = std::min(piece_size, size_ - taken_);
    std::vector<std::byte> stored(count * element_.size);
    bytes_->read(taken_ * element_.size, stored);
    piece_.resize(count);
    decode(element_, stored.data(), View<Complex128>{piece_.data(), count, 1, count});
  }
  return piece_[taken_++ % piece_size];
}

Index Sequence::take_index(Range allowed) {
  const double index = take().re;
  if (!(index >= static_cast<double>(allowed.begin) && index < static_cast<double>(allowed.end))) refuse();
  return static_cast<Index>(index);
}

void for_each_compressed(Sequence starts, Sequence positions, Index line_count, Index line_length,
                         const std::function<void(Index line, Index position)>& visit) {
  for (Index line = 0, entry = starts.take_index({0, 1}); line < line_count; ++line) {
    for (const Index end = starts.take_index({entry, positions.size() + 1}); entry < end; ++entry) {
      visit(line, positions.take_index({0, line_length}));
    }
  }
}

std::unique_ptr<Source> sparse_source(MatrixInfo info, Index entries, const ReadOptions& options,
                                      std::function<void(const VisitEntry&)> list) {
  check_shape(info.name, {info.rows, info.cols});
  info.sparse = true;
  info.listed = entries;
  info.decoded = info.decoded + ScatteredSource::plan(entries, options);
  return std::make_unique<LazySource>(info, [info, options, list = std::move(list)] {
    auto source = std::make_unique<ScatteredSource>(info, std::nullopt, options);
    list([&](Index row, Index col, Complex128 value) {
      const ScatteredSource::Entry entry{narrow(row), narrow(col), value};
      source->add({&entry, 1});
    });
    source->finish();
    return source;
  });
}

}  // namespace eigenstream
