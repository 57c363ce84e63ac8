#include "ooc/device/staging.hpp"

#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

constexpr Index slots_per_ring = 3;
constexpr Index rings = 3;  // the context's, and the tile store's for reading and for writing
constexpr Index largest_slot = 32 * mebibyte;
constexpr Index slots_in_host_budget = 64;
constexpr Index slots_in_device_budget = 8;

}  // namespace

Index staging_slot_bytes(const Resources& resources) {
  const Index wanted =
      std::min(resources.host_bytes / slots_in_host_budget, resources.device_bytes / slots_in_device_budget);
  return std::clamp(round_down(wanted, page_bytes), page_bytes, largest_slot);
}

Index staging_bytes(const Resources& resources) { return rings * slots_per_ring * staging_slot_bytes(resources); }

Index smallest_host_bytes() { return staging_bytes({}); }

StagingRing::StagingRing(HostPool& pool, Index slot_bytes, std::function<Index()> spare_bytes)
    : pool_(pool), slot_bytes_(slot_bytes), spare_bytes_(std::move(spare_bytes)), limit_(slots_per_ring) {
  pool.promise(slots_per_ring * slot_bytes);
}

StagingRing::Slot& StagingRing::next() {
  if (std::ssize(slots_) < slots_per_ring) return slots_.emplace_back(pool_.redeem(slot_bytes_), nullptr);
  const Event& oldest = slots_.front().free;
  if (std::ssize(slots_) < limit_ && oldest && !oldest->reached() && (!spare_bytes_ || spare_bytes_() >= slot_bytes_)) {
    if (auto buffer = pool_.allocate(slot_bytes_)) return slots_.emplace_back(std::move(buffer), nullptr);
  }
  slots_.push_back(std::move(slots_.front()));
  slots_.pop_front();
  return slots_.back();
}

void StagingRing::extend(Index bytes) {
  limit_ = std::max(slots_per_ring, std::ssize(slots_)) + std::max<Index>(bytes, 0) / slot_bytes_;
}

void StagingRing::retract() noexcept {
  limit_ = slots_per_ring;
  while (std::ssize(slots_) > limit_) slots_.pop_front();
}

std::vector<StagingRing::Piece> StagingRing::pieces(Index rows, Index cols, ScalarType type) const {
  const Index entries = slot_bytes_ / size_of(type);
  std::vector<Piece> result;
  for (const Range columns : split({0, cols}, std::max<Index>(entries / std::max<Index>(rows, 1), 1))) {
    for (const Range part : split({0, rows}, entries)) result.push_back({part, columns});
  }
  return result;
}

}  // namespace eigenstream
