#include "ooc/device/host_pool.hpp"

#include "ooc/core/error.hpp"
#include "ooc/core/units.hpp"

namespace eigenstream {

void HostPool::GiveBack::operator()(Pages* pages) const noexcept {
  const Index size = std::ssize(pages->bytes());
  pool->lent_ -= size;
  pool->idle_.emplace(size, pages);
}

void HostPool::start(Index capacity) {
  capacity_ = capacity;
  promised_ = peak_ = 0;
  shrink_to(capacity);
}

HostPool::Buffer HostPool::allocate(Index bytes) {
  bytes = round_up(std::max<Index>(bytes, 1), page_bytes);
  if (bytes > available()) return {nullptr, {this}};
  return lend(bytes, available() - bytes);
}

std::unique_ptr<Pages> HostPool::make_pinned(Index bytes) const {
  auto pages = std::make_unique<Pages>(bytes);
  pages->touch(threads_);
  device_.pin(pages->bytes());
  return pages;
}

void HostPool::prepare(Index bytes) {
  bytes = round_up(bytes, page_bytes);
  if (held_ + prepared_bytes_ + bytes > capacity_ - promised_) return;
  prepared_.emplace_back(bytes, std::async(std::launch::async, [this, bytes] { return make_pinned(bytes); }));
  prepared_bytes_ += bytes;
}

/// The oldest prepared buffer becomes idle.
void HostPool::await_prepared() noexcept {
  auto [bytes, coming] = std::move(prepared_.front());
  prepared_.pop_front();
  prepared_bytes_ -= bytes;
  try {
    idle_.emplace(bytes, coming.get());
    held_ += bytes;
    most_held_ = std::max(most_held_, held_);
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the allocation that needs it fails in the same way
  }
}

/// An idle buffer may serve that is larger by no more than `spare`.
HostPool::Buffer HostPool::lend(Index bytes, Index spare) {
  const auto serves = [&](Index size) { return size >= bytes && size <= bytes + std::min(spare, bytes / 16); };
  if (!prepared_.empty() && serves(prepared_.front().first)) await_prepared();
  std::unique_ptr<Pages> pages;
  const auto fit = idle_.lower_bound(bytes);
  if (fit != idle_.end() && serves(fit->first)) {
    pages = std::move(idle_.extract(fit).mapped());
  } else {
    while (!prepared_.empty() && held_ + prepared_bytes_ + bytes > capacity_) await_prepared();
    // Idle memory goes before new memory comes, so that the pool holds no more than it has had to lend at once.
    free_idle(std::min(capacity_, std::max(most_held_, lent_ + bytes)) - bytes);
    pages = make_pinned(bytes);
    held_ += bytes;
    most_held_ = std::max(most_held_, held_);
  }
  lent_ += std::ssize(pages->bytes());
  peak_ = std::max(peak_, lent_);
  return {pages.release(), {this}};
}

void HostPool::promise(Index bytes) {
  if (bytes > available()) {
    throw usage_error("the host budget of " + format_bytes(capacity_) + " does not hold the transfer buffers",
                      "raise --host-memory");
  }
  promised_ += bytes;
}

HostPool::Buffer HostPool::redeem(Index bytes) {
  Buffer buffer = lend(bytes, available());
  promised_ -= bytes;
  return buffer;
}

void HostPool::withhold(Index bytes) noexcept {
  capacity_ -= bytes;
  shrink_to(capacity_);
}

void HostPool::shrink_to(Index bytes) noexcept {
  while (!prepared_.empty()) await_prepared();
  free_idle(bytes);
}

void HostPool::free_idle(Index most_held) noexcept {
  while (!idle_.empty() && held_ > most_held) {
    const auto largest = std::prev(idle_.end());
    device_.unpin(largest->second->bytes());
    held_ -= largest->first;
    idle_.erase(largest);
  }
}

}  // namespace eigenstream
