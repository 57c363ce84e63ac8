#include "jobs/batch/frames.hpp"

#include <fmt/core.h>

#include <numeric>

#include "ooc/core/error.hpp"
#include "ooc/io/shape.hpp"

namespace eigenstream {

bool Frames::is_stream(const std::string& name, const Hints& hints) {
  std::error_code missing;
  if (name == "-" || std::filesystem::is_other(name, missing)) return true;
  if (hints.shape.size() != 2 || hints.packed != Part::whole) return false;
  if (hints.format) return hints.format == Format::raw;
  try {
    const Format format = format_of(name, {});
    return format != Format::npy && format != Format::hdf5 && format != Format::netcdf;
  } catch (const Error&) {
    return std::filesystem::is_regular_file(name, missing);  // raw numbers may begin like anything
  }
}

Frames::Frames(const std::string& name, const ReadOptions& reading) : name_(name == "-" ? "standard input" : name) {
  const Hints& hints = reading.hints;
  if (!is_stream(name, hints)) {
    stack_.emplace(name, reading).as_one_item();
    count_ = stack_->count();
    rows_ = stack_->rows();
    cols_ = stack_->cols();
    element_ = Element::of(stack_->info().type);
    return;
  }
  if (hints.shape.empty() || hints.shape.size() > 2 || !hints.element) {
    throw usage_error(fmt::format("the frames in {} are raw numbers, and one frame must be described", name_),
                      "give --shape and --dtype, as in --shape 1024x1000 --dtype complex64");
  }
  if (hints.format.value_or(Format::raw) != Format::raw || hints.packed != Part::whole || hints.count_last) {
    throw usage_error(fmt::format("the frames in {} are raw numbers, one whole frame after another", name_),
                      "leave out --input-format, --packed and --count-axis");
  }
  frame_shape_ = hints.shape;
  rows_ = hints.shape.front();
  cols_ = hints.shape.size() == 2 ? hints.shape.back() : 1;
  check_shape("a frame", {rows_, cols_});
  element_ = *hints.element;
  order_ = hints.order.value_or(Order::row_major);
  skip_ = hints.offset.value_or(0);
  std::error_code missing;
  if (name == "-" || !std::filesystem::is_regular_file(name, missing)) return;
  const Index bytes = std::max<Index>(raw_file_.emplace(name, File::Mode::read).size() - skip_, 0);
  count_ = bytes / (rows_ * cols_ * element_.size);
  note_truncation(*count_, bytes % (rows_ * cols_ * element_.size));
}

std::vector<Index> Frames::product_shape(Index count, Index product_rows) const {
  std::vector<Index> shape = stack_ ? stack_->shape() : frame_shape_;
  if (!stack_) shape.insert(shape.begin(), count);
  shape[stack_ && shape.size() < 3 ? 0 : 1] = product_rows;
  return shape;
}

void Frames::note_truncation(Index frame, Index held) {
  if (held == 0) return;
  truncation_ = fmt::format(
      "{} ends {} bytes into frame {}, which takes {}; the frames before it were answered, "
      "but check --shape and --dtype",
      name_, held, frame, rows_ * cols_ * element_.size);
}

Index Frames::read_raw(Index offset, std::span<std::byte> bytes) {
  if (raw_file_) {
    raw_file_->read(skip_ + offset, bytes);
    return std::ssize(bytes);
  }
  const auto failure = [&] { return fmt::format("cannot read {}: {}", name_, std::generic_category().message(errno)); };
  if (name_ != "standard input" && !opened_) {
    opened_.reset(std::fopen(name_.c_str(), "rbe"));
    if (!opened_) throw usage_error(failure());
  }
  std::FILE* stream = opened_ ? opened_.get() : stdin;
  while (skip_ > 0 && std::fgetc(stream) != EOF) --skip_;
  const auto got = static_cast<Index>(std::fread(bytes.data(), 1, bytes.size(), stream));
  if (std::ferror(stream) != 0) throw machine_error(failure());
  return got;
}

bool Frames::read(Index first, AnyView block) {
  if (stack_) {
    gather(*stack_, 0, first, block);
    return true;
  }
  // Frames in the working type go straight to their place. Others are converted a part at a time.
  const bool direct = element_ == Element::of(block.type);
  const Index total = block.rows * block.cols;
  const AnyView run(block.data, total, 1, total, block.type);
  const Index part = direct ? total : 1 << 16;
  std::vector<std::byte> raw(direct ? 0 : std::min(part, total) * element_.size);
  for (const Range entries : split({0, total}, part)) {
    const Index wanted = entries.size() * element_.size;
    const Index got = read_raw((first * block.rows + entries.begin) * element_.size,
                               std::span(direct ? block.data : raw.data(), wanted));
    if (got < wanted) {
      note_truncation(first, entries.begin * element_.size + got);
      return false;
    }
    if (!direct) decode(element_, raw.data(), run.row_range(entries));
  }
  return true;
}

void Latencies::add(double seconds, Index frames) {
  const auto bin = static_cast<Index>(std::log(std::max(seconds, shortest) / shortest) * bins_per_e);
  bins_[std::min(bin, std::ssize(bins_) - 1)] += static_cast<double>(frames);
}

Index Latencies::frames() const { return static_cast<Index>(std::accumulate(bins_.begin(), bins_.end(), 0.0)); }

double Latencies::quantile(double fraction) const {
  double remaining = fraction * static_cast<double>(frames());
  Index bin = 0;
  while (bin + 1 < std::ssize(bins_) && (remaining -= bins_[bin]) > 0) ++bin;
  return shortest * std::exp((static_cast<double>(bin) + 0.5) / bins_per_e);
}

}  // namespace eigenstream
