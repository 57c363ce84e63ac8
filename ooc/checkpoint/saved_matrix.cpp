#include "ooc/checkpoint/saved_matrix.hpp"

#include <fmt/core.h>

#include <sstream>

#include "ooc/core/units.hpp"

namespace eigenstream {

Index checkpoint_piece_bytes(Index n) { return std::max(4 * mebibyte, 256 * n); }

SavedMatrix::SavedMatrix(Context& context, CheckpointStore& store, std::string name, Index n)
    : context_(context), store_(store), name_(std::move(name)), piece_bytes_(checkpoint_piece_bytes(n)) {
  for (const std::string& piece : store.names(name_ + "[")) {
    Rectangle& found = saved_.emplace_back(piece);
    std::istringstream place(piece.substr(name_.size()));
    char mark = 0;
    place >> mark >> found.rows.begin >> mark >> found.rows.end >> mark >> found.cols.begin >> mark >> found.cols.end;
    if (!place) store.refuse(fmt::format("the piece \"{}\" names no place", piece));
  }
}

Index SavedMatrix::columns() const {
  Index end = 0;
  for (const Rectangle& rectangle : saved_) end = std::max(end, rectangle.cols.end);
  return end;
}

void SavedMatrix::keep() const {
  if (context_.workers().rank() != 0) return;
  for (const Rectangle& rectangle : saved_) store_.keep(rectangle.name);
}

AnyView SavedMatrix::buffer_for(Index rows, Index cols, ScalarType type) {
  buffered_ = nullptr;
  buffer_.resize(rows * cols * size_of(type));
  return {buffer_.data(), rows, cols, rows, type};
}

void SavedMatrix::save(Range rows, Range cols, AnyConstView block, CheckpointStore::Lifetime lifetime) {
  if (block.empty()) return;
  // Squarish pieces waste little when another grid of workers reads them.
  const Index entries = piece_bytes_ / size_of(block.type);
  const auto side = static_cast<Index>(std::sqrt(static_cast<double>(entries)));
  const Index width = std::min(cols.size(), std::max(side, entries / rows.size()));
  for (const Range c : split(cols, width)) {
    for (const Range r : split(rows, entries / width)) {
      context_.get(block(r - rows.begin, c - cols.begin), buffer_for(r.size(), c.size(), block.type));
      store_.put(fmt::format("{}[{}:{},{}:{}]", name_, r.begin, r.end, c.begin, c.end), buffer_, lifetime);
    }
  }
}

void SavedMatrix::for_each_overlap(Range rows, Range cols, ScalarType type, const Visit& visit) {
  for (const Rectangle& saved : saved_) {
    const Range r = intersect(rows, saved.rows);
    const Range c = intersect(cols, saved.cols);
    if (r.empty() || c.empty()) continue;
    const bool at_hand = buffered_ == &saved;
    const AnyView piece = buffer_for(saved.rows.size(), saved.cols.size(), type);
    if (!at_hand) store_.read(saved.name, buffer_);
    buffered_ = &saved;
    visit(r, c, piece(r - saved.rows.begin, c - saved.cols.begin));
  }
}

void SavedMatrix::restore(Range rows, Range cols, AnyView block) {
  for_each_overlap(rows, cols, block.type,
                   [&](Range r, Range c, AnyView part) { context_.put(part, block(r - rows.begin, c - cols.begin)); });
}

void SavedMatrix::restore_adjoint(Range rows, Range cols, AnyView block) {
  for_each_overlap(cols, rows, block.type, [&](Range c, Range r, AnyView part) {
    dispatch(block.type, [&]<Scalar T>() {
      Matrix<T> adjoint(part.cols, part.rows);
      for (Index j = 0; j < part.cols; ++j) {
        for (Index i = 0; i < part.rows; ++i) adjoint(j, i) = conj(part.as<T>()(i, j));
      }
      context_.put(adjoint.view(), block(r - rows.begin, c - cols.begin));
    });
  });
}

}  // namespace eigenstream
