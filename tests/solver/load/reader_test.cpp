// Pieces as large as a GPU's tiles, which the other tests' small budgets never give the reader.
#include <gtest/gtest.h>

#include <random>

#include "ooc/core/error.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/input/open.hpp"
#include "solver/load/hermitian_reader.hpp"

namespace eigenstream {
namespace {

class LargePieces : public ::testing::TestWithParam<Order> {
 protected:
  static constexpr Index n = 900;
  static constexpr Index tile = 600;

  LargePieces() {
    open_source("gallery:gue:900", {})->read(0, 0, clean.view());
    for (Index j = 0; j < n; ++j) {
      for (Index i = 0; i < n; ++i) entry(i, j) = clean(i, j);
    }
  }

  Complex64& entry(Index i, Index j) { return GetParam() == Order::row_major ? stored(j, i) : stored(i, j); }

  Invariants read_tiles(Triangle triangle) {
    const FileLayout layout{n, n, Element::of(ScalarType::complex64), GetParam()};
    const auto source = dense_source(describe("a", "raw", layout), layout,
                                     std::make_unique<MemoryBytes>(std::as_bytes(std::span(stored.data(), n * n))));
    HermitianReader reader(*source, triangle, ScalarType::complex64);
    Matrix<Complex64> found = clean;
    for (const Range cols : split({0, n}, tile)) {
      for (const Range rows : split({cols.begin, n}, tile)) {
        for (Index j = cols.begin; j < cols.end; ++j) std::fill_n(&found(rows.begin, j), rows.size(), Complex64{7});
        reader.read_piece(rows.begin, cols.begin, found.view()(rows, cols));
      }
    }
    SelfCommunicator self;
    const Invariants invariants = reader.finish(self);
    EXPECT_TRUE(std::equal(found.data(), found.data() + n * n, clean.data()));
    return invariants;
  }

  std::string refusal() {
    try {
      read_tiles(Triangle::both);
    } catch (const Error& error) {
      return error.what();
    }
    return {};
  }

  Matrix<Complex64> clean{n, n};
  Matrix<Complex64> stored{n, n};
};

TEST_P(LargePieces, GiveEveryEntryAndCountItOnce) {
  double squares = 0;
  for (Index k = 0; k < n * n; ++k) squares += abs2(scalar_cast<Complex128>(clean.data()[k]));
  EXPECT_NEAR(read_tiles(Triangle::both).frobenius, std::sqrt(squares), 1e-9);
  for (const Index row : {20, 550, 800}) entry(row, 10) = {NAN, 0};
  EXPECT_NEAR(read_tiles(Triangle::upper).frobenius, std::sqrt(squares), 1e-9);
}

TEST_P(LargePieces, ShowAFaultInEitherHalf) {
  for (const Index far : {550, 800}) {
    entry(10, far).re += 1;
    EXPECT_NE(refusal().find("row " + std::to_string(far) + ", column 10 "), std::string::npos);
    entry(10, far).im = INFINITY;
    EXPECT_NE(refusal().find("Inf at row 10, column " + std::to_string(far)), std::string::npos);
    entry(10, far) = clean(10, far);
  }
}

/// Reads in pieces of a random shape, with rounding's asymmetry and with NaN wherever the reader must not look.
template <Scalar Stored, Scalar T>
void expect_trusted_triangle(std::mt19937& random, Order order, Part part, Triangle triangle) {
  const auto between = [&](Index least, Index most) { return std::uniform_int_distribution(least, most)(random); };
  const Index n = between(1, 330);
  const bool upper = part == Part::whole ? triangle == Triangle::upper : part == Part::upper;
  Matrix<Stored> clean(n, n);
  open_source((is_complex<T> ? "gallery:gue:" : "gallery:goe:") + std::to_string(n), {})->read(0, 0, clean.view());
  Matrix<Stored> stored(n, n);
  for (Index j = 0; j < n; ++j) {
    for (Index i = 0; i < n; ++i) {
      Stored& entry = (order == Order::row_major ? stored(j, i) : stored(i, j)) = clean(i, j);
      if (upper ? i <= j : i >= j) continue;
      if (part != Part::whole || triangle != Triangle::both) entry = Stored{NAN};
      if (between(0, 3000) == 0) entry = entry * (1 + std::numeric_limits<Real<Stored>>::epsilon());
    }
  }
  const FileLayout layout{n, n, Element::of(scalar_type<Stored>), order, part, Symmetry::hermitian, false};
  const auto source = dense_source(describe("a", "raw", layout), layout,
                                   std::make_unique<MemoryBytes>(std::as_bytes(std::span(stored.data(), n * n))));
  HermitianReader reader(*source, triangle, scalar_type<T>);
  Matrix<T> found(n, n);
  std::fill_n(found.data(), n * n, T{NAN});
  for (const Range cols : split({0, n}, between(30, 400))) {
    for (const Range rows : split({0, n}, between(30, 400))) {
      reader.read_piece(rows.begin, cols.begin, found.view()(rows, cols));
    }
  }
  double squares = 0;
  for (Index k = 0; k < n * n; ++k) {
    ASSERT_TRUE(found.data()[k] == scalar_cast<T>(clean.data()[k])) << "at row " << k % n << ", column " << k / n;
    squares += abs2(scalar_cast<Complex128>(clean.data()[k]));
  }
  SelfCommunicator self;
  EXPECT_NEAR(reader.finish(self).frobenius, std::sqrt(squares), 1e-9);
}

TEST_P(LargePieces, OfAnyShapeHoldExactlyTheTrustedTriangle) {
  std::mt19937 random(1);
  for (const Part part : {Part::whole, Part::lower, Part::upper}) {
    for (const Triangle triangle : {Triangle::both, Triangle::lower, Triangle::upper}) {
      SCOPED_TRACE(::testing::Message() << "part " << static_cast<int>(part) << ", triangle "
                                        << static_cast<int>(triangle));
      expect_trusted_triangle<float, float>(random, GetParam(), part, triangle);
      expect_trusted_triangle<double, float>(random, GetParam(), part, triangle);
      expect_trusted_triangle<Complex128, Complex128>(random, GetParam(), part, triangle);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Orders, LargePieces, ::testing::Values(Order::column_major, Order::row_major));

}  // namespace
}  // namespace eigenstream
