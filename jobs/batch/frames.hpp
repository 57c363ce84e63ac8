// Where batch multiply's frames come from, and how long each waited for its product.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>

#include "batch/stack_file.hpp"
#include "batch/summary.hpp"

namespace eigenstream {

/// A stack in a file, or a stream of raw frames, whose number is not known if they come from a pipe.
class Frames {
 public:
  /// Opens no pipe yet, since that would wait for its writer.
  Frames(const std::string& name, const ReadOptions& reading);

  /// A pipe, or a file of which the hints describe one frame.
  static bool is_stream(const std::string& name, const Hints& hints);

  /// Null for a stream.
  const batch::StackFile* stack() const { return stack_ ? &*stack_ : nullptr; }

  const std::string& name() const { return name_; }
  Index rows() const { return rows_; }
  Index cols() const { return cols_; }
  ScalarType type() const { return element_.scalar(); }
  /// Of the frames that read() gives.
  Order order() const { return order_; }
  /// Empty for a pipe.
  std::optional<Index> count() const { return count_; }

  /// That of `count` products with this many rows.
  std::vector<Index> product_shape(Index count, Index product_rows) const;

  /// Fills each column of `block`, which has no gaps, with a frame, from `first` on. A pipe gives its next one, or
  /// false at its end.
  bool read(Index first, AnyView block);

  /// What is wrong with a stream that has ended within a frame; otherwise empty.
  const std::string& truncation() const { return truncation_; }

 private:
  struct Close {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  /// Returns the bytes that were there. A pipe gives its next ones.
  Index read_raw(Index offset, std::span<std::byte> bytes);
  void note_truncation(Index frame, Index held);

  std::string name_;
  std::optional<Index> count_;
  std::optional<File> raw_file_;
  std::optional<batch::StackFile> stack_;
  std::vector<Index> frame_shape_;
  Index rows_ = 0;
  Index cols_ = 0;
  Element element_;
  Order order_ = Order::row_major;
  Index skip_ = 0;
  std::unique_ptr<std::FILE, Close> opened_;
  std::string truncation_;
};

/// A histogram, whose size stays the same on an endless stream. Its bins are 0.5% wide.
class Latencies {
 public:
  void add(double seconds, Index frames);
  /// Collective.
  void merge(Communicator& workers) { workers.all_reduce(std::span(bins_), Reduction::sum); }
  Index frames() const;
  /// The time within which this fraction of the frames were answered.
  double quantile(double fraction) const;

 private:
  static constexpr double shortest = 1e-8;
  static constexpr double bins_per_e = 200;
  std::vector<double> bins_ = std::vector<double>(6000);
};

}  // namespace eigenstream
