// One result of a job, on its way to the caller's memory, to memory allocated for the caller, or to a file.
#pragma once

#include <mutex>

#include "batch/stack_file.hpp"
#include "bindings/c/arrays.hpp"
#include "ooc/comm/communicator.hpp"

namespace eigenstream::library {

/// Until the job publishes it, the caller's description is unchanged, and a file has its partial name.
class Result {
 public:
  /// `target` is null for a result that is not wanted, for which the methods do nothing.
  Result(eigenstream_array* target, std::string name, Communicator& processes);
  ~Result();
  Result(const Result&) = delete;
  Result& operator=(const Result&) = delete;

  std::string_view name() const { return name_; }
  bool wanted() const { return target_ != nullptr; }
  bool in_file() const { return wanted() && target_->path != nullptr; }
  /// Whether the caller asks for an allocation in a GPU's memory.
  bool asks_for_gpu() const { return wanted() && !in_file() && is_allocated() && target_->memory == EIGENSTREAM_CUDA; }
  std::filesystem::path path() const { return target_->path; }

  /// Collective over `ranks`, which are the processes or all their workers. The order is that of a file or an
  /// allocation, and `gpu` is where an allocation is to be.
  void open(Communicator& ranks, const ArrayForm& form, std::optional<int> gpu = {});

  /// Before open(). A stack in a file has these axes in place of its first.
  void lead_with(std::vector<Index> axes) { leading_ = std::move(axes); }

  /// Of a vector or a matrix; in row-major order, of its transpose. Null if it is not wanted.
  Sink* sink() { return sink_.get(); }

  /// Of a row-major file.
  batch::StackWriter& writer() { return dynamic_cast<batch::StackWriter&>(*sink_); }
  const Strided& memory() const { return *memory_; }

  /// Collective over `ranks`, of which one in each process `speaks`. Completes the file, or every process's copy in
  /// memory.
  void gather(Communicator& ranks, bool speaks);

  /// After gather(). All that the workers have written.
  std::unique_ptr<Source> read_back(const ReadOptions& reading) const;

  /// After gather(). Describes a result in memory to the caller.
  void hand_over();

 private:
  bool is_allocated() const {
    return target_->allocation != nullptr || (target_->data == nullptr && target_->dimensions == 0);
  }
  void open_file(const ArrayForm& form, NpySink::Start start);
  void open_memory(const ArrayForm& form, std::optional<int> gpu);
  void allocate(const ArrayForm& form, std::optional<int> gpu);
  void move_to_gpu(int gpu);
  std::span<std::byte> dense_bytes() const;

  eigenstream_array* target_;
  std::string name_;
  Communicator& processes_;
  std::optional<std::vector<Index>> leading_;
  std::mutex mutex_;
  bool opened_ = false;
  bool gathered_ = false;

  eigenstream_array written_{};
  std::unique_ptr<std::shared_ptr<void>> allocation_;
  std::optional<int> later_gpu_;  ///< for an allocation that the ranks first gather on the host
  std::optional<Strided> memory_;
  std::unique_ptr<Sink> sink_;
};

}  // namespace eigenstream::library
