// Anonymous memory straight from the kernel: page-aligned, and resident only once it is touched.
#pragma once

#include <cstddef>
#include <span>

#include "ooc/core/scalar.hpp"

namespace eigenstream {

constexpr Index page_bytes = 4096;

class Pages {
 public:
  explicit Pages(Index bytes);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::span<std::byte> bytes() const { return bytes_; }

  /// Faults the pages in from several threads, which is many times faster than leaving it to a driver.
  void touch(int threads) const;

 private:
  std::span<std::byte> bytes_;
};

}  // namespace eigenstream
