// Binary numbers with no header, whole or as a packed triangle, which the user describes.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "ooc/io/hints.hpp"
#include "ooc/io/source.hpp"

namespace eigenstream {

/// Throws unless the hints give the shape, the element and, for a triangle, the order.
FileLayout described_layout(const std::string& name, const Hints& hints, Order usual_order);

std::unique_ptr<Source> open_raw(const std::filesystem::path& path, const Hints& hints);

}  // namespace eigenstream
