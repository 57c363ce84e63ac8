// A kinship times a few vectors on the CPU, straight from the packed genotypes.
#pragma once

#include "ooc/core/view.hpp"

namespace eigenstream::cpu {

/// Z, whose entry for a sample and a marker is levels(code, marker). A word holds the codes of 16 samples.
template <std::floating_point R>
struct PackedMarkers {
  View<const std::uint32_t> words;
  View<const R> levels;
};

/// y += Z·Zᵀ·x, by way of inner = Zᵀ·x.
template <std::floating_point R>
void add_packed_product(const PackedMarkers<R>& z, View<const R> x, View<R> inner, View<R> y);

}  // namespace eigenstream::cpu
