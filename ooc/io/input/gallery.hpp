// Test matrices computed block by block from a name: "gallery:NAME:N[xM][:SEED]".
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "ooc/io/source.hpp"

namespace eigenstream {

constexpr std::string_view gallery_prefix = "gallery:";

std::unique_ptr<Source> open_gallery(const std::string& name);

/// A line for each matrix, for help texts.
std::string describe_gallery();

}  // namespace eigenstream
