// Pinned host memory under the host budget.
#pragma once

#include <deque>
#include <future>
#include <map>
#include <memory>

#include "ooc/core/pages.hpp"
#include "ooc/device/device.hpp"

namespace eigenstream {

class HostPool {
 public:
  struct GiveBack {
    HostPool* pool;
    void operator()(Pages* pages) const noexcept;
  };
  /// No copy may be under way when it is destroyed.
  using Buffer = std::unique_ptr<Pages, GiveBack>;

  HostPool(Device& device, int threads) : device_(device), threads_(threads) {}
  ~HostPool() { shrink_to(0); }
  HostPool(const HostPool&) = delete;
  HostPool& operator=(const HostPool&) = delete;

  /// Begins a new budget, with nothing lent or promised. Memory from the last one is kept as far as it fits.
  void start(Index capacity);

  /// Null when the budget has no room.
  Buffer allocate(Index bytes);

  /// Starts to pin a buffer on another thread, for a later allocate(), if the budget has room.
  void prepare(Index bytes);

  /// Keeps whole pages back from allocate(), so that redeem() of as many cannot fail. Throws if they are not available.
  void promise(Index bytes);
  Buffer redeem(Index bytes);

  /// Keeps room for memory that is held elsewhere; a negative count gives it back. Promises stay good.
  void withhold(Index bytes) noexcept;

  /// Frees idle memory until no more than `bytes` are held, or none is idle.
  void shrink_to(Index bytes) noexcept;

  Index available() const { return std::max<Index>(capacity_ - promised_ - lent_, 0); }
  /// The most that was lent at once under this budget.
  Index peak() const { return peak_; }

 private:
  std::unique_ptr<Pages> make_pinned(Index bytes) const;
  Buffer lend(Index bytes, Index spare);
  void await_prepared() noexcept;
  void free_idle(Index most_held) noexcept;

  Device& device_;
  int threads_;
  Index capacity_ = 0;
  Index promised_ = 0;
  Index lent_ = 0;
  Index peak_ = 0;
  Index held_ = 0;  ///< lent and idle
  Index most_held_ = 0;
  std::multimap<Index, std::unique_ptr<Pages>> idle_;  ///< kept, since pinning is slower than the link
  std::deque<std::pair<Index, std::future<std::unique_ptr<Pages>>>> prepared_;
  Index prepared_bytes_ = 0;  ///< not yet held
};

}  // namespace eigenstream
