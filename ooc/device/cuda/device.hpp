// A CUDA card as a device. Free of CUDA's headers, so that any file may include it.
#pragma once

#include "ooc/device/device.hpp"

namespace eigenstream::cuda {

std::unique_ptr<Device> make_device(const Resources& resources);

}  // namespace eigenstream::cuda
