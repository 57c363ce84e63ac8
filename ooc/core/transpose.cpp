#include "ooc/core/transpose.hpp"

#include <array>
#include <cstring>
#include <utility>

#include "ooc/core/vector_width.hpp"

namespace eigenstream {
namespace {

/// Works in squares of a cache line a side, and within those in squares of one register a side.
template <Scalar T, bool conjugates, Index register_bytes>
class Transposer {
 public:
  /// One of the two is usually a strip across a large tile: a few cache lines in each of many columns, a pattern that
  /// no processor fetches ahead.
  static void run(View<const T> from, View<T> to) {
    const Index rows = round_down(from.rows, side);
    const Index cols = round_down(from.cols, side);
    const bool gathers = rows < cols;
    const auto [breadth, length] = std::minmax(rows, cols);
    for (Index first = 0; first < breadth; first += strip_breadth) {
      for (Index along = 0; along < length; along += side) {
        for (Index across = first; across < std::min(first + strip_breadth, breadth); across += side) {
          if (along + ahead < length) {
            fetch(gathers ? &from(across, along + ahead) : &to(across, along + ahead), gathers ? from.ld : to.ld);
          }
          const auto [i, j] = gathers ? std::pair(across, along) : std::pair(along, across);
          move_square(from({i, i + side}, {j, j + side}), to({j, j + side}, {i, i + side}));
        }
      }
    }
    for (Index j = 0; j < from.cols; ++j) {
      for (Index i = j < cols ? rows : 0; i < from.rows; ++i) to(j, i) = conjugates ? conj(from(i, j)) : from(i, j);
    }
  }

 private:
  using Register [[gnu::vector_size(register_bytes)]] = Real<T>;

  static constexpr Index lanes = register_bytes / sizeof(T);
  static constexpr Index parts = is_complex<T> ? 2 : 1;
  static constexpr Index side = 64 / sizeof(T);
  static constexpr Index strip_breadth = 64;
  static constexpr Index ahead = 16;

  static void fetch(const T* first, Index ld) {
#pragma GCC unroll 16
    for (Index k = 0; k < side; ++k) __builtin_prefetch(first + k * ld, 0, 2);
  }

  /// Where number k comes from when the entries of two registers are dealt in turn, from entry `first` of each on.
  static constexpr int dealt(Index k, Index first) {
    const Index entry = k / parts;
    return static_cast<int>((entry % 2 * lanes + first + entry / 2) * parts + k % parts);
  }

  /// Each round deals the first half of the columns together with the second. log₂(lanes) rounds transpose them.
  template <Index... k>
  static void move_registers(View<const T> from, View<T> to, std::integer_sequence<Index, k...> /*numbers*/) {
    Register columns[lanes];
#pragma GCC unroll 16
    for (Index j = 0; j < lanes; ++j) {
      Register column;
      std::memcpy(&column, &from(0, j), register_bytes);
      columns[j] = conjugates ? __builtin_shufflevector(column, -column, (k + k % 2 * lanes * parts)...) : column;
    }
#pragma GCC unroll 4
    for (Index done = 1; done < lanes; done *= 2) {
      Register next[lanes];
#pragma GCC unroll 8
      for (Index j = 0; j < lanes / 2; ++j) {
        next[2 * j] = __builtin_shufflevector(columns[j], columns[j + lanes / 2], dealt(k, 0)...);
        next[2 * j + 1] = __builtin_shufflevector(columns[j], columns[j + lanes / 2], dealt(k, lanes / 2)...);
      }
#pragma GCC unroll 16
      for (Index j = 0; j < lanes; ++j) columns[j] = next[j];
    }
#pragma GCC unroll 16
    for (Index j = 0; j < lanes; ++j) {
      const Register column = columns[j];
      std::memcpy(static_cast<void*>(&to(0, j)), &column, register_bytes);
    }
  }

  static void move_square(View<const T> from, View<T> to) {
    for (Index i = 0; i < side; i += lanes) {
#pragma GCC unroll 4
      for (Index j = 0; j < side; j += lanes) {
        move_registers(from({i, i + lanes}, {j, j + lanes}), to({j, j + lanes}, {i, i + lanes}),
                       std::make_integer_sequence<Index, lanes * parts>());
      }
    }
  }
};

template <Scalar T, bool conjugates>
void transpose_entries(View<const T> from, View<T> to) {
  // The shuffles cross the halves of a register, which AVX2 cannot do in one instruction.
  cpu::with_widest_vectors([=]<int bytes>() { Transposer<T, conjugates, bytes == 64 ? 64 : 16>::run(from, to); });
}

}  // namespace

void copy_transposed(AnyConstView from, AnyView to) {
  dispatch(from.type, [&]<Scalar T>() { transpose_entries<T, false>(from.as<T>(), to.as<T>()); });
}

void copy_adjoint(AnyConstView from, AnyView to) {
  dispatch(from.type, [&]<Scalar T>() { transpose_entries<T, is_complex<T>>(from.as<T>(), to.as<T>()); });
}

}  // namespace eigenstream
