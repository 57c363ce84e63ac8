#include "solver/load/kept.hpp"

namespace eigenstream {
namespace {

/// The places in the matrix of a block's rows or columns.
struct KeptAxis {
  const Index* kept;  ///< null if all are
  Index first;

  Index operator[](Index i) const { return kept != nullptr ? kept[first + i] : first + i; }

  /// Groups of the first `count` that are read together, with what lies between them.
  std::vector<Range> groups(Index count, Index widest_gap) const {
    constexpr Index widest_span = 1024;
    std::vector<Range> found;
    for (Index i = 0; i < count; ++i) {
      const Index place = (*this)[i];
      if (i == 0 || place - (*this)[i - 1] > widest_gap || place - (*this)[found.back().begin] >= widest_span)
        found.push_back({i, i});
      ++found.back().end;
    }
    return found;
  }
  Range span(Range group) const { return {(*this)[group.begin], (*this)[group.end - 1] + 1}; }
};

}  // namespace

KeptSource::KeptSource(const Source& matrix, std::vector<Index> kept, bool principal)
    : matrix_(matrix),
      kept_(std::move(kept)),
      places_(matrix.info().rows, -1),
      principal_(principal),
      info_(matrix.info()) {
  for (Index place = 0; place < std::ssize(kept_); ++place) places_[kept_[place]] = place;
  info_.rows = std::ssize(kept_);
  if (principal) info_.cols = info_.rows;
  info_.hermitian = info_.hermitian && principal;
  info_.dimensions.clear();
  if (info_.row_labels.empty()) return;
  info_.row_labels.clear();
  for (const Index row : kept_) info_.row_labels.push_back(matrix.info().row_labels[row]);
}

void KeptSource::read_entries(Range rows, Range cols, const VisitEntry& visit) const {
  if (rows.empty() || cols.empty()) return;
  const KeptAxis down{kept_.data(), 0};
  matrix_.read_entries(down.span(rows), principal_ ? down.span(cols) : cols, [&](Index i, Index j, Complex128 value) {
    const Index col = principal_ ? places_[j] : j;
    if (places_[i] >= 0 && col >= 0) visit(places_[i], col, value);
  });
}

Grain KeptSource::grain(Range rows, Range cols) const {
  if (rows.empty() || cols.empty()) return Grain::none;
  return matrix_.grain(KeptAxis{kept_.data(), 0}.span(rows),
                       KeptAxis{principal_ ? kept_.data() : nullptr, 0}.span(cols));
}

void KeptSource::gather(bool adjoint, Index row, Index col, AnyView block) const {
  constexpr Index widest_gap = 64;
  const KeptAxis down{principal_ || !adjoint ? kept_.data() : nullptr, row};
  const KeptAxis across{principal_ || adjoint ? kept_.data() : nullptr, col};
  const auto row_groups = down.groups(block.rows, widest_gap);
  dispatch(block.type, [&]<Scalar T>() {
    std::vector<T> memory;
    for (const Range cols : across.groups(block.cols, widest_gap)) {
      for (const Range rows : row_groups) {
        const Range high = down.span(rows);
        const Range wide = across.span(cols);
        memory.resize(high.size() * wide.size());
        const View<T> box{memory.data(), high.size(), wide.size(), high.size()};
        adjoint ? matrix_.read_adjoint(high.begin, wide.begin, box) : matrix_.read(high.begin, wide.begin, box);
        for (Index j = cols.begin; j < cols.end; ++j) {
          for (Index i = rows.begin; i < rows.end; ++i)
            block.as<T>()(i, j) = box(down[i] - high.begin, across[j] - wide.begin);
        }
      }
    }
  });
}

}  // namespace eigenstream
