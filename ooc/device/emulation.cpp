#include "ooc/device/emulation.hpp"

#include "ooc/core/units.hpp"

namespace eigenstream {
namespace {

/// cuBLAS pads the result's sides to multiples of this, so no smaller piece saves memory.
constexpr Index padded_side = 1024;

/// Before CUDA 13.2, a complex product with 2·m·n + m ≥ 2³² is silently wrong (cuBLAS's release notes).
constexpr Index longest_side = 16 * padded_side;
static_assert(2 * longest_side * longest_side + longest_side < (Index{1} << 32));

/// Each further stretch of this length takes another set of accumulators.
constexpr Index longest_inner = 8192;

/// The least holds a complex product with three sides of `padded_side`.
constexpr Index least_emulation_bytes = 384 * mebibyte;
constexpr Index most_emulation_bytes = 2 * gibibyte;

/// Cutting the operands into integers takes several launches and passes, which only a large product repays.
constexpr Index shortest_side = 64;
constexpr double fewest_terms = 512.0 * 512 * 512;

}  // namespace

Index emulation_workspace_bytes(const Resources& resources) {
  if (resources.kind != DeviceKind::cuda || !resources.emulated_fp64) return 0;
  return std::clamp(round_down(resources.device_bytes / 8, arena_alignment), least_emulation_bytes,
                    most_emulation_bytes);
}

Index emulation_bytes_needed(Index rows, Index cols, Index inner, ScalarType type) {
  const Index parts = is_complex_type(type) ? 2 : 1;
  const Index slices = ceil_div(most_emulated_bits + 1, 8);
  const Index m = round_up(rows, padded_side);
  const Index n = round_up(cols, padded_side);
  // A byte for each slice of an entry, and 32 bits for each line's scale and each slice of a sum. The pass that chooses
  // the precision needs less, and reuses the space.
  const Index operands = parts * (m + n) * (slices * round_up(inner, 128) + 4);
  const Index sums = 4 * parts * parts * slices * m * n * ceil_div(inner, longest_inner);
  return (operands + sums) * 5 / 4 + 128 * mebibyte;
}

std::vector<Product> emulated_pieces(const Product& product, Index workspace_bytes) {
  const AnyView& c = product.c;
  const Index inner = product.inner();
  if (workspace_bytes < least_emulation_bytes || is_single(c.type) || product.count != 1 ||
      std::min({c.rows, c.cols, inner}) < shortest_side ||
      static_cast<double>(c.rows * c.cols) * static_cast<double>(inner) < fewest_terms) {
    return {};
  }
  std::array sides{std::min(c.rows, longest_side), std::min(c.cols, longest_side), std::min(inner, longest_inner)};
  while (emulation_bytes_needed(sides[0], sides[1], sides[2], c.type) > workspace_bytes) {
    Index& longest = *std::ranges::max_element(sides);
    longest = round_down(longest - 1, padded_side);
  }

  std::vector<Product> pieces;
  for (const Range cols : split({0, c.cols}, sides[1])) {
    for (const Range rows : split({0, c.rows}, sides[0])) {
      for (const Range terms : split({0, inner}, sides[2])) {
        Product& piece = pieces.emplace_back(product);
        piece.a = product.op_a == Op::plain ? product.a(rows, terms) : product.a(terms, rows);
        piece.b = product.op_b == Op::plain ? product.b(terms, cols) : product.b(cols, terms);
        piece.c = c(rows, cols);
        if (terms.begin > 0) piece.beta = 1;
      }
    }
  }
  return pieces;
}

}  // namespace eigenstream
