#include "batch/stack_file.hpp"

#include <fmt/core.h>

#include <atomic>
#include <cstring>
#include <numeric>

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"
#include "ooc/core/vector_width.hpp"
#include "ooc/device/device.hpp"
#include "ooc/io/dense.hpp"

namespace eigenstream::batch {
namespace {

/// What a thread reads at a time.
constexpr Index part_entries = Index{1} << 17;

/// Each word times an odd number that tells its place, so that any one wrong word changes the sum.
template <class Word>
std::uint64_t weighted_sum(Index offset, std::span<const std::byte> bytes) {
  const auto first = static_cast<std::uint32_t>(offset / sizeof(Word));
  const std::size_t count = bytes.size() / sizeof(Word);
  std::uint64_t total = 0;
  cpu::with_widest_vectors([&]<int>() {
    std::uint64_t sum = 0;
#pragma omp simd reduction(+ : sum)
    for (std::size_t k = 0; k < count; ++k) {
      using Unaligned [[gnu::may_alias, gnu::aligned(1)]] = Word;
      const std::uint32_t weight = 2 * (first + static_cast<std::uint32_t>(k)) + 1;
      sum += std::uint64_t{reinterpret_cast<const Unaligned*>(bytes.data())[k]} * weight;
    }
    total = sum;
  });
  return total;
}

std::uint64_t checksum_at(Index offset, std::span<const std::byte> bytes, Element element) {
  return element.size % 4 == 0 ? weighted_sum<std::uint32_t>(offset, bytes) : weighted_sum<std::uint8_t>(offset, bytes);
}

}  // namespace

StackFile::StackFile(const std::string& input, const ReadOptions& options, Leading leading)
    : array_(open_array(input, options)),
      has_pages_(array_.info.dimensions.size() > 1 && counts_last(array_.info, options.hints)),
      shape_(array_.info.dimensions),
      info_(array_.info) {
  if (shape_.empty() || (shape_.size() > 3 && leading == Leading::one)) {
    throw usage_error(fmt::format("{} has the shape {}, and a stack here has one {} axes", info_.name,
                                  format_shape(shape_), leading == Leading::one ? "to three" : "or more"),
                      "reshape it to (count, rows, columns)");
  }
  info_.row_labels.clear();
  lead_with(std::max<Index>(std::ssize(shape_) - 2, 1));
}

void StackFile::as_one_item() { lead_with(0); }

void StackFile::lead_with(Index axes) {
  const Index item_axes = std::ssize(shape_) - axes;
  if (item_axes < 0 || item_axes > 2) return;
  leading_ = axes;
  has_pages_ = has_pages_ && axes > 0;
  shape_ = array_.info.dimensions;
  if (has_pages_) std::ranges::rotate(shape_, shape_.end() - axes);
  rows_ = item_axes > 0 ? shape_[axes] : 1;
  cols_ = item_axes > 1 ? shape_.back() : 1;
  info_.rows = rows_ * cols_;
  info_.cols = std::reduce(shape_.begin(), shape_.begin() + axes, Index{1}, std::multiplies{});
  const bool interleaved = count() > 1 && has_pages_ == (array_.order == Order::row_major);
  layout_ = {info_.rows, count(), array_.element, interleaved ? Order::row_major : Order::column_major};
}

void StackFile::read(Index entry, Index item, AnyView block) const {
  if (array_.order == Order::row_major || leading_ <= 1) return read_stored(entry, item, block);
  // In Fortran order the first leading axis varies fastest, so a run in the file is every `step`th item.
  const Index step = count() / shape_.front();
  for (Index k = 0; k < std::min(step, block.cols); ++k) {
    Index stored = 0;
    for (Index axis = leading_ - 1, rest = item + k; axis >= 0; rest /= shape_[axis--]) {
      stored = stored * shape_[axis] + rest % shape_[axis];
    }
    read_stored(
        entry, stored,
        {block.col_range({k, k + 1}).data, block.rows, ceil_div(block.cols - k, step), block.ld * step, block.type});
  }
}

/// Items are numbered as the file has them.
void StackFile::read_stored(Index entry, Index item, AnyView block) const {
  if (array_.order == Order::row_major || rows_ == 1 || cols_ == 1) {
    return read_dense(layout_, *array_.bytes, entry, item, block);
  }
  // In Fortran order an item's entries come column by column.
  if (layout_.order == Order::column_major) return read_transposed(entry, item, block);
  for (Index i = 0; i < block.rows; ++i) {
    const Index stored = (entry + i) / cols_ + (entry + i) % cols_ * rows_;
    read_dense(layout_, *array_.bytes, stored, item, block.row_range({i, i + 1}));
  }
}

/// Side by side, the items are one matrix stored by columns. A column of its transpose has a row of each item.
void StackFile::read_transposed(Index entry, Index item, AnyView block) const {
  const FileLayout stacked{cols_ * count(), rows_, array_.element, Order::row_major};
  const Range entries{entry, entry + block.rows};
  const Range all_rows{entry / cols_, ceil_div(entries.end, cols_)};
  const Index size = size_of(block.type);
  const auto run_of = [&](Index row) { return intersect({row * cols_, (row + 1) * cols_}, entries); };
  if (cols_ > block.rows) {
    for (Index k = 0; k < block.cols; ++k) {
      for (Index i = all_rows.begin; i < all_rows.end; ++i) {
        read_dense(stacked, *array_.bytes, (item + k - i) * cols_ + run_of(i).begin, i,
                   block(run_of(i) - entry, {k, k + 1}));
      }
    }
    return;
  }
  std::vector<std::byte> memory;
  for (const Range rows : split(all_rows, ceil_div(part_entries, cols_))) {
    for (const Range items : split({0, block.cols}, ceil_div(part_entries, rows.size() * cols_))) {
      const Index height = items.size() * cols_;
      memory.resize(height * rows.size() * size);
      read_dense(stacked, *array_.bytes, (item + items.begin) * cols_, rows.begin,
                 {memory.data(), height, rows.size(), height, block.type});
      for (Index k = 0; k < items.size(); ++k) {
        for (Index i = rows.begin; i < rows.end; ++i) {
          const Range run = run_of(i);
          std::memcpy(block.data + (run.begin - entry + (items.begin + k) * block.ld) * size,
                      &memory[(run.begin - i * cols_ + k * cols_ + (i - rows.begin) * height) * size],
                      run.size() * size);
        }
      }
    }
  }
}

void StackFile::read_in_parts(Index entry, Index item, AnyView block) const {
  if (block.empty()) return;
  constexpr Index longest_run = 2048;
  const Index height =
      layout_.order == Order::column_major ? part_entries : part_entries / std::min(block.cols, longest_run);
  const auto entries = split({0, block.rows}, height);
  const auto items = split({0, block.cols}, part_entries / entries.front().size());
  const Index parts = std::ssize(entries) * std::ssize(items);
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic) if (parts > 1)
  for (Index part = 0; part < parts; ++part) {
    const Range down = entries[part % std::ssize(entries)];
    const Range across = items[part / std::ssize(entries)];
    failure.guard([&] { read(entry + down.begin, item + across.begin, block(down, across)); });
  }
  failure.rethrow();
}

StackWriter::StackWriter(const std::filesystem::path& path, const ArrayForm& form, Index count, Start start)
    : NpySink(path, form, start) {
  if (form.shape.front() != count && count > 0) rows_ = form.shape.front() * rows_ / count;
  item_bytes_ = rows_ * element_.size;
}

void StackWriter::write_bytes(Index offset, std::span<const std::byte> bytes) {
  std::atomic_ref(checksum_) += checksum_at(offset, bytes, element_);
  NpySink::write_bytes(offset, bytes);
}

std::uint64_t StackWriter::stored_checksum(Range items) const {
  std::uint64_t sum = 0;
  std::vector<std::byte> bytes;
  for (Index offset = items.begin * item_bytes_; offset < items.end * item_bytes_; offset += mebibyte) {
    bytes.resize(std::min(mebibyte, items.end * item_bytes_ - offset));
    file_.read(data_start_ + offset, bytes);
    sum += checksum_at(offset, bytes, element_);
  }
  return sum;
}

}  // namespace eigenstream::batch
