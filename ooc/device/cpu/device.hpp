// The CPU as a device: OpenBLAS and OpenMP on an arena of ordinary memory.
#pragma once

#include "ooc/device/device.hpp"

namespace eigenstream::cpu {

std::unique_ptr<Device> make_device(const Resources& resources);

}  // namespace eigenstream::cpu
