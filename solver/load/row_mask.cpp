#include "solver/load/row_mask.hpp"

#include <fmt/core.h>

#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/io/slabs.hpp"
#include "solver/load/entries.hpp"

namespace eigenstream {
namespace {

/// What a thread holds of a matrix beside the block that it was asked for.
constexpr Index mask_piece_entries = Index{1} << 16;

constexpr const char* mask_rule = "only a row that is missing in every column is left out, so fill in the value";

template <Scalar T>
bool is_missing(T entry) {
  return std::isnan(real(entry)) || std::isnan(imag(entry));
}

void append_run(std::vector<Range>& runs, Range run) {
  if (!runs.empty() && runs.back().end == run.begin) {
    runs.back().end = run.end;
  } else {
    runs.push_back(run);
  }
}

std::vector<Range> missing_in_first_column(const Source& matrix, Range rows, int threads) {
  const auto pieces = split(rows, mask_piece_entries);
  std::vector<std::vector<Range>> found(pieces.size());
  run_in_parallel(threads, std::ssize(pieces), [&](Index k) {
    dispatch(matrix.info().type, [&]<Scalar T>() {
      Matrix<T> column(pieces[k].size(), 1);
      matrix.read(pieces[k].begin, 0, column.view());
      for (Index i = 0; i < column.rows(); ++i) {
        if (is_missing(column(i, 0))) append_run(found[k], Range{i, i + 1} + pieces[k].begin);
      }
    });
  });
  std::vector<Range> runs;
  for (const auto& some : found) runs.insert(runs.end(), some.begin(), some.end());
  return runs;
}

}  // namespace

class RowMask::KeptRows final : public Source {
 public:
  KeptRows(const RowMask& mask, const Source& all, std::unique_ptr<Source> result = nullptr)
      : mask_(mask), all_(all), result_(std::move(result)), info_(all.info()) {
    info_.rows = std::ssize(mask.kept_);
    info_.hermitian = info_.sparse = false;
    info_.row_labels.clear();
  }

  const MatrixInfo& info() const override { return info_; }

  Grain grain(Range rows, Range cols) const override {
    return rows.empty() ? Grain::none : all_.grain(mask_.span_of(rows), cols);
  }

  void read(Index row, Index col, AnyView block) const override {
    if (block.empty()) return;
    dispatch(block.type, [&]<Scalar T>() {
      const Range span = mask_.span_of({row, row + block.rows});
      const Index height = std::min(span.size(), std::max(block.rows, mask_piece_entries / block.cols));
      Matrix<T> piece(height, block.cols);
      for (const Range rows : split(span, height)) {
        const View<T> all = piece.view().corner(rows.size(), block.cols);
        all_.read(rows.begin, col, all);
        keep(all, rows.begin, col, block.as<T>().row_range(mask_.kept_in(rows) - row));
      }
    });
  }

 private:
  template <Scalar T>
  void keep(View<T> all, Index row, Index col, View<T> kept) const {
    const std::int32_t* const places = mask_.kept_.data() + mask_.kept_in({row, row + all.rows}).begin;
    for (Index j = 0; j < all.cols; ++j) {
      for (Index i = 0, next = 0; i < all.rows; ++i) {
        const T entry = all(i, j);
        const bool is_kept = next < kept.rows && places[next] == row + i;
        if (is_kept) kept(next++, j) = entry;
        if (!result_ && !(is_kept ? is_finite(entry) : is_missing(entry)))
          refuse(scalar_cast<Complex128>(entry), is_kept, row + i, col + j);
      }
    }
  }

  [[noreturn]] void refuse(Complex128 entry, bool is_kept, Index row, Index col) const {
    if (is_kept && !is_missing(entry)) refuse_entry(info_, entry, row, col);
    throw usage_error(fmt::format("{} has NaN at row {}, column {} (counting from 0), but not in column {}", info_.name,
                                  row, is_kept ? col : 0, is_kept ? 0 : col),
                      mask_rule);
  }

  const RowMask& mask_;
  const Source& all_;
  std::unique_ptr<Source> result_;
  MatrixInfo info_;
};

class RowMask::AllRows final : public Source {
 public:
  AllRows(const RowMask& mask, const Source& kept) : mask_(mask), kept_(kept), info_(kept.info()) {
    info_.rows = mask.rows_;
  }

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    const Range rows = mask_.kept_in({row, row + block.rows});
    std::vector<std::byte> memory(rows.size() * block.cols * size_of(block.type));
    const AnyView kept(memory.data(), rows.size(), block.cols, rows.size(), block.type);
    if (!kept.empty()) kept_.read(rows.begin, col, kept);
    mask_.spread(kept, row, block);
  }

 private:
  const RowMask& mask_;
  const Source& kept_;
  MatrixInfo info_;
};

class RowMask::AllRowsSink final : public Sink {
 public:
  AllRowsSink(const RowMask& mask, Sink& all) : mask_(mask), all_(all) {}

  void write(Index row, Index col, AnyConstView block) override {
    if (block.empty()) return;
    std::vector<std::byte> memory;
    for (const Range rows : split(mask_.span_of({row, row + block.rows}), mask_piece_entries)) {
      for (const Range cols : split({0, block.cols}, mask_piece_entries / rows.size())) {
        memory.resize(rows.size() * cols.size() * size_of(block.type));
        const AnyView piece(memory.data(), rows.size(), cols.size(), rows.size(), block.type);
        mask_.spread(block(mask_.kept_in(rows) - row, cols), rows.begin, piece);
        all_.write(rows.begin, col + cols.begin, piece);
      }
    }
  }

  void flush() override { all_.flush(); }
  bool calls_gpu() const override { return all_.calls_gpu(); }

 private:
  const RowMask& mask_;
  Sink& all_;
};

RowMask::RowMask(Communicator& workers, const Source& matrix, int threads) : rows_(matrix.info().rows) {
  if (matrix.info().cols == 0) return;
  const Range mine{rows_ * workers.rank() / workers.size(), rows_ * (workers.rank() + 1) / workers.size()};
  std::vector<Range> missing;
  for (const auto& runs : all_gather(workers, missing_in_first_column(matrix, mine, threads))) {
    for (const Range run : runs) append_run(missing, run);
  }
  if (missing.empty()) return;
  if (missing.front().size() == rows_) {
    throw usage_error(matrix.info().name + " has NaN at row 0, column 0 (counting from 0), and in all of that column",
                      "fill in that column, or leave it out");
  }
  missing.push_back({rows_, rows_});
  Index row = 0;
  for (const Range run : missing) {
    for (; row < run.begin; ++row) kept_.push_back(narrow<std::int32_t>(row));
    row = run.end;
  }
}

Range RowMask::span_of(Range kept) const {
  return {kept.begin == 0 ? 0 : Index{kept_[kept.begin - 1]} + 1,
          kept.end == std::ssize(kept_) ? rows_ : Index{kept_[kept.end - 1]} + 1};
}

Range RowMask::kept_in(Range rows) const {
  return {std::ranges::lower_bound(kept_, rows.begin) - kept_.begin(),
          std::ranges::lower_bound(kept_, rows.end) - kept_.begin()};
}

void RowMask::spread(AnyConstView kept, Index first, AnyView all) const {
  const std::int32_t* const places = kept_.data() + kept_in({first, first + all.rows}).begin;
  dispatch(all.type, [&]<Scalar T>() {
    for (Index j = 0; j < all.cols; ++j) {
      T* const column = &all.as<T>()(0, j);
      std::fill_n(column, all.rows, make_scalar<T>(std::nan(""), std::nan("")));
      for (Index i = 0; i < kept.rows; ++i) column[places[i] - first] = kept.as<T>()(i, j);
    }
  });
}

std::unique_ptr<Source> RowMask::without_missing(const Source& matrix) const {
  return kept_.empty() ? nullptr : std::make_unique<KeptRows>(*this, matrix);
}

std::unique_ptr<Source> RowMask::kept_rows(std::unique_ptr<Source> result) const {
  if (kept_.empty() || !result || result->info().rows != rows_) return result;
  const Source& all = *result;
  return std::make_unique<KeptRows>(*this, all, std::move(result));
}

std::unique_ptr<Source> RowMask::with_missing(const Source& kept) const {
  return kept_.empty() ? nullptr : std::make_unique<AllRows>(*this, kept);
}

std::unique_ptr<Sink> RowMask::with_missing(Sink& sink) const {
  return kept_.empty() ? nullptr : std::make_unique<AllRowsSink>(*this, sink);
}

}  // namespace eigenstream
