#include "ooc/core/pages.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "ooc/core/out_of_memory.hpp"
#include "ooc/core/units.hpp"
#include "ooc/core/view.hpp"

namespace eigenstream {

Pages::Pages(Index bytes) {
  const auto size = static_cast<std::size_t>(round_up(std::max<Index>(bytes, 1), page_bytes));
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (address == MAP_FAILED) {
    throw OutOfMemory("cannot map " + format_bytes(bytes) + " of memory: " + std::generic_category().message(errno),
                      "lower --host-memory or --device-memory, or raise ulimit -v");
  }
  // Only a hint: a kernel without huge pages refuses it, and nothing depends on it.
  static_cast<void>(madvise(address, size, MADV_HUGEPAGE));
  bytes_ = {static_cast<std::byte*>(address), size};
}

Pages::~Pages() { munmap(bytes_.data(), bytes_.size()); }

void Pages::touch(int threads) const {
  const Index size = std::ssize(bytes_);
#pragma omp parallel for num_threads(threads) schedule(static) if (size > 8 * mebibyte)
  for (Index offset = 0; offset < size; offset += page_bytes) bytes_[offset] = std::byte{0};
}

}  // namespace eigenstream
