// A vector on a device: in one piece that stays there, or in parts that the scheduler streams.
#pragma once

#include "ooc/tiles/context.hpp"

namespace eigenstream::sparse {

/// The size of a part, for vectors that stay on the device.
constexpr Index in_one_part = Index{1} << 62;

class PartedVector {
 public:
  PartedVector() = default;

  /// `whole` is its memory. If it is to be streamed, that gives only its length and type, and allocate() must follow.
  PartedVector(AnyView whole, Index part_size) : whole_(whole), part_size_(part_size) {}

  /// From now on it has this type, which is no larger than the first, and no values yet.
  void allocate(Scheduler& scheduler, ScalarType type);

  Index size() const { return whole_.rows; }
  Index part_size() const { return part_size_; }
  ScalarType type() const { return whole_.type; }

  void name_in(Task& task, Index part, Access access = Access::read) const;

  /// Good only inside a task that names the part. From the entry `first` to the end of its part.
  AnyView from(Index first) const;

  /// The same, or null for an empty vector.
  template <class T>
  T* at(Index first) const {
    return size() == 0 ? nullptr : reinterpret_cast<T*>(from(first).data);
  }

  /// To and from host memory of the same type, for the entries from `first` on. Finished on return.
  void put(Context& context, Index first, AnyConstView entries) const;
  void get(Context& context, Index first, AnyView entries) const;

  /// `make` fills consecutive pieces of those entries in host memory, and is told where each begins.
  void load(Context& context, Range entries, const std::function<void(Index first, AnyView piece)>& make) const;

  /// Any of the context's threads may call `entry`.
  void fill(Context& context, const std::function<double(Index)>& entry) const;

 private:
  AnyView whole_;
  Index part_size_ = in_one_part;
  std::vector<Tile> tiles_;
};

struct Operand {
  const PartedVector& vector;
  Access access = Access::read;
};

/// Queues `work` for the entries that each part has of `entries`, while that part of every operand is on the device.
void sweep_parts(Context& context, Range entries, std::initializer_list<Operand> operands,
                 const std::function<void(Queue&, Range)>& work);

}  // namespace eigenstream::sparse
