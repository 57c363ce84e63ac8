#include "ooc/device/equipment.hpp"

#include <tuple>

#include "ooc/core/error.hpp"

namespace eigenstream {

bool Equipment::suits(const Resources& resources) {
  const auto build = [](const Resources& r) {
    return std::tie(r.kind, r.gpu, r.device_bytes, r.threads, r.checking_seed, r.emulated_fp64, r.urgent);
  };
  if (!pool_ || build(made_for_) != build(resources)) return false;
  try {
    device_->attach();
    device_->synchronize();
    return true;
  } catch (...) {
    return false;  // the failure was reported to the solve that met it
  }
}

void Equipment::prepare(const Resources& resources) {
  if (!suits(resources)) {
    release();
    device_ = make_device(resources);
    pool_ = std::make_unique<HostPool>(*device_, resources.threads);
    made_for_ = resources;
  }
  pool_->start(resources.host_bytes);
}

void Equipment::release() {
  pool_.reset();
  device_.reset();
}

}  // namespace eigenstream
