#include "ooc/io/dense.hpp"

#include <fmt/core.h>

#include <array>

#include "ooc/core/error.hpp"
#include "ooc/core/transpose.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {
namespace {

/// Lines are staged and transposed a patch at a time; one of doubles stays in the second-level cache.
constexpr Index patch_lines = 32;
constexpr Index patch_positions = 2048;

constexpr Index cache_line = 64;

/// Kept between reads: fresh pages would cost more than filling them does.
template <class T>
T* thread_staging(int which, Index count) {
  thread_local std::array<std::vector<Complex128>, 2> buffers;
  auto& buffer = buffers.at(which);
  buffer.resize(std::max<Index>(std::ssize(buffer), count * Index{sizeof(T)} / Index{sizeof(Complex128)} + 1));
  return reinterpret_cast<T*>(buffer.data());
}

/// Copies stored numbers into a block, either as themselves or as their mirror images.
template <Scalar T>
class Gatherer {
 public:
  Gatherer(const FileLayout& layout, const Bytes& bytes, bool mirror)
      : layout_(layout), bytes_(bytes), mirror_(mirror), across_((layout.order == Order::row_major) != mirror) {}

  void gather(Index row, Index col, View<T> block) {
    if (block.empty()) return;
    const Range rows{row, row + block.rows};
    const Range cols{col, col + block.cols};
    const bool in_place = !across_ && !reflects() && layout_.element == Element::of(scalar_type<T>);
    const Index size = layout_.element.size;
    const Index run_length =
        std::min(across_ ? block.cols : block.rows, in_place ? call_bytes / size : patch_positions);
    close_ = (layout_.line_length() - run_length) * size <= call_bytes && layout_.line_length() <= patch_positions;
    const Index short_lines = close_ ? patch_lines * patch_positions / 2 / layout_.line_length() : 0;
    announce(across_ ? rows : cols, across_ ? cols : rows);
    for (const Range lines : split(across_ ? rows : cols, std::max(patch_lines, short_lines))) {
      const Range span = across_ ? cols : rows;
      if (wanted(lines.begin, span).empty() && wanted(lines.end - 1, span).empty()) continue;
      if (in_place && !close_) {
        read_in_place(lines, rows, block.col_range(lines - col));
        continue;
      }
      for (const Range positions : split(span, patch_positions)) {
        stage(lines, positions);
        if (across_) {
          place_across(lines, positions, block(lines - row, positions - col));
        } else {
          place_along(lines, positions, block(positions - row, lines - col));
        }
      }
    }
  }

 private:
  bool reflects() const { return mirror_ && !layout_.hermitian(); }

  /// The diagonal is not its own mirror image: it is skipped in that pass.
  Range wanted(Index line, Range positions) const {
    Range stored = layout_.stored(line);
    if (mirror_ && stored.begin == line) ++stored.begin;
    if (mirror_ && stored.end == line + 1) --stored.end;
    return intersect(stored, positions);
  }

  void announce(Range lines, Range positions) const {
    if (close_) return;
    for (Index line = lines.begin; line < lines.end; ++line) {
      const Range run = wanted(line, positions);
      const Index size = layout_.element.size;
      if (!run.empty()) bytes_.expect(layout_.index(line, run.begin) * size, run.size() * size);
    }
  }

  void read_in_place(Range lines, Range positions, View<T> patch) const {
    std::vector<ByteRun> runs;
    runs.reserve(lines.size());
    for (Index k = 0; k < lines.size(); ++k) {
      const Range run = wanted(lines.begin + k, positions);
      if (run.empty()) continue;
      runs.push_back({layout_.index(lines.begin + k, run.begin) * layout_.element.size,
                      std::as_writable_bytes(std::span(&patch(run.begin - positions.begin, k), run.size()))});
    }
    bytes_.read_runs(runs);
  }

  void load(Index first, Index count, T* to) {
    const Element element = layout_.element;
    if (element == Element::of(scalar_type<T>)) {
      bytes_.read(first * element.size, std::as_writable_bytes(std::span(to, count)));
      return;
    }
    const std::span raw(thread_staging<std::byte>(0, count * element.size), count * element.size);
    bytes_.read(first * element.size, raw);
    decode(element, raw.data(), View<T>{to, count, 1, count});
  }

  /// Afterwards position p of line lines.begin + k is staged_[origins_[k] + p].
  void stage(Range lines, Range positions) {
    origins_.resize(lines.size());
    if (close_) {
      const Index first = layout_.index(lines.begin, layout_.stored(lines.begin).begin);
      const Index count = layout_.index(lines.end - 1, layout_.stored(lines.end - 1).end) - first;
      staged_ = {thread_staging<T>(1, count), static_cast<std::size_t>(count)};
      if (!staged_.empty()) load(first, std::ssize(staged_), staged_.data());
      for (Index k = 0; k < lines.size(); ++k) origins_[k] = layout_.index(lines.begin + k, 0) - first;
    } else {
      const Index stride =
          positions.size() + cache_line / Index{sizeof(T)};  // a power of two would share one cache set
      staged_ = {thread_staging<T>(1, stride * lines.size()), static_cast<std::size_t>(stride * lines.size())};
      for (Index k = 0; k < lines.size(); ++k) {
        origins_[k] = k * stride - positions.begin;
        const Range run = wanted(lines.begin + k, positions);
        if (!run.empty())
          load(layout_.index(lines.begin + k, run.begin), run.size(), &staged_[origins_[k] + run.begin]);
      }
    }
    if (reflects()) {
      for (T& entry : staged_) entry = reflect(entry, layout_.symmetry);
    }
  }

  void place_along(Range lines, Range positions, View<T> patch) const {
    for (Index k = 0; k < lines.size(); ++k) {
      const Range run = wanted(lines.begin + k, positions);
      if (run.empty()) continue;
      std::copy_n(&staged_[origins_[k] + run.begin], run.size(), &patch(run.begin - positions.begin, k));
    }
  }

  void place_across(Range lines, Range positions, View<T> patch) const {
    // Packed lines that were read in one piece are unevenly spaced.
    const bool even = lines.size() > 1 && (!close_ || layout_.part == Part::whole || !layout_.packed);
    const Range shared = intersect(wanted(lines.begin, positions), even ? wanted(lines.end - 1, positions) : Range{});
    if (!shared.empty()) {
      copy_transposed(
          View<T>{&staged_[origins_[0] + shared.begin], shared.size(), lines.size(), origins_[1] - origins_[0]},
          patch.col_range(shared - positions.begin));
    }
    for (Index k = 0; k < lines.size(); ++k) {
      const Range run = wanted(lines.begin + k, positions);
      for (const Range rest : {intersect(run, {0, shared.begin}), intersect(run, {shared.end, run.end})}) {
        for (Index p = rest.begin; p < rest.end; ++p) patch(k, p - positions.begin) = staged_[origins_[k] + p];
      }
    }
  }

  const FileLayout& layout_;
  const Bytes& bytes_;
  bool mirror_;
  bool across_;         ///< a stored line runs along a row of the block
  bool close_ = false;  ///< whole lines are read, several in one piece
  std::span<T> staged_;
  std::vector<Index> origins_;
};

/// Fills the rest of a square on the diagonal from its stored triangle.
template <Scalar T>
void reflect_square(const FileLayout& layout, View<T> square) {
  // Real numbers in a complex block keep their +0, so that an entry has the same bits in any block.
  const Symmetry symmetry = layout.hermitian() ? Symmetry::symmetric : layout.symmetry;
  for (const Range strip : split({0, square.rows}, cache_line / Index{sizeof(T)})) {
    for (Index j = 0; j < strip.end; ++j) {
      if (j >= strip.begin && layout.symmetry == Symmetry::skew) square(j, j) = T{0};
      for (Index i = std::max(strip.begin, j + 1); i < strip.end; ++i) {
        const auto [row, col] = layout.part == Part::lower ? std::pair(i, j) : std::pair(j, i);
        square(col, row) = reflect(square(row, col), symmetry);
      }
    }
  }
}

class DenseSource final : public Source {
 public:
  DenseSource(MatrixInfo info, const FileLayout& layout, std::unique_ptr<Bytes> bytes)
      : info_(std::move(info)), layout_(layout), bytes_(std::move(bytes)) {
    if (layout.cols == 1 && layout.part == Part::whole) layout_.order = Order::column_major;  // the same bytes
  }

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override {
    const auto held = bytes_->hold();
    read_dense(layout_, *bytes_, row, col, block);
  }

  void read_adjoint(Index row, Index col, AnyView block) const override {
    const auto held = bytes_->hold();
    read_dense(layout_.transposed(), *bytes_, row, col, block);
    if (layout_.element.kind != 'c') return;
    dispatch(block.type, [&]<Scalar T>() {
      for (Index j = 0; j < block.cols; ++j) {
        for (T& entry : std::span(&block.as<T>()(0, j), block.rows)) entry = conj(entry);
      }
    });
  }

  Grain grain(Range rows, Range cols) const override {
    const bool below = rows.begin >= cols.end;
    const bool above = cols.begin >= rows.end;
    if (layout_.part != Part::whole && !below && !above) return Grain::none;
    const bool mirrored = layout_.part != Part::whole && above == (layout_.part == Part::lower);
    return (layout_.order == Order::row_major) != mirrored ? Grain::rows : Grain::columns;
  }

  bool close_between_reads() override { return bytes_->close_between_reads(); }

 private:
  MatrixInfo info_;
  FileLayout layout_;
  std::unique_ptr<Bytes> bytes_;
};

}  // namespace

void check_layout(const std::string& name, const FileLayout& layout) {
  check_shape(name, {layout.rows, layout.cols});
  if (layout.part != Part::whole && layout.rows != layout.cols) {
    throw usage_error(fmt::format("{} is {} x {}, but only a square matrix can be stored as a triangle", name,
                                  layout.rows, layout.cols));
  }
}

std::string summarize(const FileLayout& layout) {
  return fmt::format("{}a {} x {} {} matrix", layout.part == Part::whole ? "" : "a triangle of ", layout.rows,
                     layout.cols, layout.element.name());
}

MatrixInfo describe(std::string name, std::string format, const FileLayout& layout) {
  check_layout(name, layout);
  constexpr std::array<const char*, 3> parts{"", "lower triangle, ", "upper triangle, "};
  return {.name = std::move(name),
          .format = std::move(format),
          .rows = layout.rows,
          .cols = layout.cols,
          .type = layout.element.scalar(),
          .hermitian = layout.hermitian(),
          .storage = fmt::format("{}, {}{}", layout.element.name(), parts.at(static_cast<std::size_t>(layout.part)),
                                 layout.order == Order::row_major ? "row by row" : "column by column")};
}

void read_dense(const FileLayout& layout, const Bytes& bytes, Index row, Index col, AnyView block) {
  if (block.empty()) return;
  dispatch(block.type, [&]<Scalar T>() {
    Gatherer<T>(layout, bytes, false).gather(row, col, block.as<T>());
    if (layout.part == Part::whole) return;
    const Range rows{row, row + block.rows};
    const Range cols{col, col + block.cols};
    const auto mirror = [&](Range down, Range across) {
      Gatherer<T>(layout, bytes, true).gather(down.begin, across.begin, block.as<T>()(down - row, across - col));
    };
    const Range diagonal = intersect(rows, cols);
    if (diagonal.empty()) return mirror(rows, cols);
    mirror({row, diagonal.begin}, cols);
    mirror({diagonal.end, rows.end}, cols);
    mirror(diagonal, {col, diagonal.begin});
    mirror(diagonal, {diagonal.end, cols.end});
    reflect_square(layout, block.as<T>()(diagonal - row, diagonal - col));
  });
}

std::unique_ptr<Source> dense_source(MatrixInfo info, const FileLayout& layout, std::unique_ptr<Bytes> bytes) {
  return std::make_unique<DenseSource>(std::move(info), layout, std::move(bytes));
}

}  // namespace eigenstream
