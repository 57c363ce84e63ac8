#include "ooc/io/input/columns.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/number.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/input/snapshots.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/shape.hpp"
#include "ooc/io/slabs.hpp"

namespace eigenstream {
namespace {

// A quarter of the budget goes to the spool, a quarter to a slab on its way there, and half to the input being decoded.
class ColumnsSource final : public Source {
 public:
  ColumnsSource(const std::vector<std::string>& inputs, const ReadOptions& options) : each_(options) {
    each_.host_bytes /= 2;
    DecodedSize largest;
    for (const std::string& input : inputs) {
      auto source = open_source(input, each_);
      const MatrixInfo& info = source->info();
      admit(info);
      largest = {std::max(largest.memory, info.decoded.memory), std::max(largest.scratch, info.decoded.scratch)};
      Block block{input, {info_.cols, info_.cols + info.cols}, spooled_cols_};
      info_.cols = block.cols.end;
      if (source->close_between_reads()) {
        block.in_place = std::move(source);
      } else {
        spooled_cols_ += info.cols;
      }
      blocks_.push_back(std::move(block));
    }
    each_.log = nullptr;
    info_.dimensions.push_back(info_.cols);
    info_.name = fmt::format("{} to {}", inputs.front(), inputs.back());
    info_.storage = fmt::format("{} inputs side by side", inputs.size());
    check_shape(info_.name, {info_.rows, info_.cols});
    info_.decoded = largest + SpooledBytes::plan(each_.host_bytes / 2, spool_layout().bytes());
  }

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView view) const override {
    const Range wanted{col, col + view.cols};
    for (auto block = block_at(col); block != blocks_.end() && block->cols.begin < wanted.end; ++block) {
      const Range cols = intersect(block->cols, wanted);
      const Index first = cols.begin - block->cols.begin + (block->in_place ? 0 : block->first_spooled);
      const Source& spool = decoded_;
      (block->in_place ? *block->in_place : spool).read(row, first, view.col_range(cols - col));
    }
  }

  Grain grain(Range rows, Range cols) const override {
    const auto block = block_at(cols.begin);
    if (block == blocks_.end() || !block->in_place) return Grain::columns;
    return block->in_place->grain(rows, intersect(block->cols, cols) - block->cols.begin);
  }

 private:
  struct Block {
    std::string input;
    Range cols;
    Index first_spooled;
    std::unique_ptr<Source> in_place;
  };

  void admit(const MatrixInfo& info) {
    if (blocks_.empty()) {
      info_ = {.name = info.name,
               .format = info.format,
               .rows = info.rows,
               .type = info.type,
               .row_labels = info.row_labels,
               .dimensions = snapshot_shape(info)};
    }
    if (each_.hints.snapshot_axis && long_axes(snapshot_shape(info)) != long_axes(info_.dimensions)) {
      throw usage_error(fmt::format("the snapshots of {} have the shape {}, but those of {} have {}", info.name,
                                    format_shape(snapshot_shape(info)), info_.name, format_shape(info_.dimensions)),
                        "give all inputs the same grid, with its axes in the same order");
    }
    if (info.rows != info_.rows) {
      throw usage_error(fmt::format("{} has {} rows, but {} has {}", info.name, info.rows, info_.name, info_.rows),
                        "several inputs are blocks of columns, so they need the same number of rows");
    }
    if (!info.row_labels.empty() && !info_.row_labels.empty() && info.row_labels != info_.row_labels) {
      throw usage_error(fmt::format("the rows of {} are not labelled as those of {} are", info.name, info_.name),
                        "give all inputs the same rows in the same order");
    }
    if (info.format != info_.format) info_.format = "several";
    info_.type = make_scalar_type(is_complex_type(info.type) || is_complex_type(info_.type),
                                  is_single(info.type) && is_single(info_.type));
  }

  std::vector<Block>::const_iterator block_at(Index col) const {
    return std::ranges::upper_bound(blocks_, col, {}, [](const Block& block) { return block.cols.end; });
  }

  FileLayout spool_layout() const { return {info_.rows, spooled_cols_, Element::of(info_.type)}; }

  std::unique_ptr<Source> decode() const {
    auto spool = std::make_unique<SpooledBytes>(each_.host_bytes / 2, each_.scratch);
    for (const Block& block : blocks_) {
      if (block.in_place) continue;
      const auto source = open_source(block.input, each_);
      if (source->info().rows != info_.rows || source->info().cols != block.cols.size()) {
        throw usage_error(block.input + " changed while it was read");
      }
      for_each_slab(*source, Order::column_major, {info_.type, each_.threads, each_.host_bytes},
                    [&](Index /*first*/, AnyView slab) {
                      spool->append({slab.data, slab.data + slab.rows * slab.cols * size_of(slab.type)});
                    });
    }
    return dense_source({}, spool_layout(), std::move(spool));
  }

  ReadOptions each_;
  MatrixInfo info_;
  std::vector<Block> blocks_;
  Index spooled_cols_ = 0;
  LazySource decoded_{{}, [this] { return decode(); }};
};

/// A name's numbers, with or without a fraction, and the rest of it with a zero in the place of each.
struct NumberedName {
  std::string pattern;
  std::vector<double> numbers;

  explicit NumberedName(std::string_view name) {
    constexpr std::string_view digits = "0123456789";
    for (auto start = name.find_first_of(digits); start != std::string_view::npos; start = name.find_first_of(digits)) {
      auto end = std::min(name.find_first_not_of(digits, start), name.size());
      if (name.substr(end).starts_with('.') && name.find_first_of(digits, end) == end + 1) {
        end = std::min(name.find_first_not_of(digits, end + 1), name.size());
      }
      pattern.append(name.substr(0, start)) += '0';
      numbers.push_back(parse_number(name.substr(start, end - start)).value_or(0));
      name.remove_prefix(end);
    }
    pattern += name;
  }
};

}  // namespace

std::unique_ptr<Source> open_columns(const std::vector<std::string>& inputs, const ReadOptions& options) {
  if (inputs.size() == 1) return open_source(inputs.front(), options);
  return std::make_unique<ColumnsSource>(inputs, options);
}

std::optional<std::string> numeric_disorder(const std::vector<std::string>& inputs) {
  for (std::size_t k = 1; k < inputs.size(); ++k) {
    const NumberedName before(inputs[k - 1]);
    const NumberedName after(inputs[k]);
    if (before.pattern != after.pattern || before.numbers <= after.numbers) continue;
    return fmt::format("{} comes before {}, and the columns follow that order; for numeric order, list them with ls -v",
                       inputs[k - 1], inputs[k]);
  }
  return std::nullopt;
}

}  // namespace eigenstream
