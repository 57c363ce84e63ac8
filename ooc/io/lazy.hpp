// A source for formats that must be parsed from end to end before any block can be read.
#pragma once

#include <exception>
#include <functional>
#include <memory>
#include <mutex>

#include "ooc/io/source.hpp"

namespace eigenstream {

/// The first read calls `load` while the others wait. If it fails, every read throws its error.
class LazySource final : public Source {
 public:
  using Load = std::function<std::unique_ptr<Source>()>;

  LazySource(MatrixInfo info, Load load) : info_(std::move(info)), load_(std::move(load)) {}

  const MatrixInfo& info() const override { return info_; }

  void read(Index row, Index col, AnyView block) const override { loaded().read(row, col, block); }

  void read_adjoint(Index row, Index col, AnyView block) const override { loaded().read_adjoint(row, col, block); }

  void read_entries(Range rows, Range cols, const VisitEntry& visit) const override {
    loaded().read_entries(rows, cols, visit);
  }

  Grain grain(Range rows, Range cols) const override { return loaded().grain(rows, cols); }

 private:
  const Source& loaded() const {
    std::call_once(once_, [this] {
      try {
        loaded_ = load_();
      } catch (...) {
        failure_ = std::current_exception();
      }
    });
    if (failure_) std::rethrow_exception(failure_);
    return *loaded_;
  }

  MatrixInfo info_;
  Load load_;
  mutable std::once_flag once_;
  mutable std::unique_ptr<Source> loaded_;
  mutable std::exception_ptr failure_;
};

}  // namespace eigenstream
