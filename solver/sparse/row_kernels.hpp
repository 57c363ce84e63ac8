// The kernels of conjugate gradients. Each visits every row once and may add up three sums on the way. The scalars of
// the iteration stay on the device, where start() reads them, so the host can queue many iterations without waiting.
#pragma once

#include "solver/sparse/strip.hpp"

namespace eigenstream::sparse {

/// The sums of one iteration. All start at zero.
struct CgStep {
  double residual = 0;   ///< rᴴr
  double rho = 0;        ///< rᴴM⁻¹r
  double scaled = 0;     ///< ‖D⁻¹r‖²
  double curvature = 0;  ///< pᴴAp

  /// What the iteration brings below its threshold.
  EIGENSTREAM_PORTABLE double error(double weight) const { return std::max(residual, weight * scaled); }
  EIGENSTREAM_PORTABLE double alpha() const { return rho / curvature; }
  EIGENSTREAM_PORTABLE bool usable() const {
    return curvature > 0 && alpha() > 0 && alpha() < std::numeric_limits<double>::infinity();
  }
};

/// A step that does not run leaves the next one's residual at zero, so no later step runs either.
struct Gate {
  const CgStep* step = nullptr;  ///< null for work that always runs
  double threshold = 0;
  double weight = 0;

  EIGENSTREAM_PORTABLE bool open() const { return step == nullptr || step->error(weight) > threshold; }
};

struct Sums {
  double first = 0;
  double second = 0;
  double third = 0;

  EIGENSTREAM_PORTABLE void add(Sums more) { *this = {first + more.first, second + more.second, third + more.third}; }
};

/// Where a kernel's sums are added, on the device. Any may be null.
struct Totals {
  double* first = nullptr;
  double* second = nullptr;
  double* third = nullptr;

  EIGENSTREAM_PORTABLE void add(Sums sums) const {
    if (first != nullptr) *first += sums.first;
    if (second != nullptr) *second += sums.second;
    if (third != nullptr) *third += sums.third;
  }
};

/// Device memory for adding up a GPU's blocks in a fixed order.
struct SumScratch {
  static constexpr int most_blocks = 1280;
  unsigned arrived;  ///< zero between kernels
  Sums of_blocks[most_blocks];
};

/// What all row kernels are launched with.
struct RowLaunch {
  Index rows = 0;
  Gate gate;
  Totals totals;
  SumScratch* scratch = nullptr;
};

/// Re(conj(a)·b), in double precision.
template <Scalar T>
EIGENSTREAM_PORTABLE double real_product(T a, T b) {
  const double product = double{real(a)} * real(b);
  if constexpr (is_complex<T>) {
    return product + double{a.im} * b.im;
  } else {
    return product;
  }
}

/// Jacobi's preconditioner, or none, is applied on the fly.
template <Scalar T>
EIGENSTREAM_PORTABLE T scale_entry(T entry, const Real<T>* inverse_diagonal, Index i) {
  return inverse_diagonal == nullptr ? entry : entry * inverse_diagonal[i];
}

/// A row's part of rᴴr, rᴴM⁻¹r and ‖D⁻¹r‖², where M is D with `jacobi`, and otherwise the identity.
template <Scalar T>
EIGENSTREAM_PORTABLE Sums residual_sums(Wide<T> exact, T entry, Real<T> inverse_diagonal, bool jacobi) {
  return {abs2(exact), real_product(entry, jacobi ? entry * inverse_diagonal : entry),
          abs2(exact * double{inverse_diagonal})};
}

/// The base of kernels that need no scalar from the device.
struct AlwaysReady {
  EIGENSTREAM_PORTABLE static bool start() { return true; }
};

/// Puts a piece of compressed rows in its place in a strip. A long row may come in several pieces, of which the last
/// brings its padding.
template <Scalar T>
struct PackRows : AlwaysReady {
  Strip strip;
  Index first_row;         ///< the piece's, in the strip
  std::int32_t first_col;  ///< the column of that row's diagonal entry
  const std::int32_t* starts;
  const std::int32_t* cols;
  const T* values;
  int count;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    const Strip::Run padded = strip.padded_of(first_row + i);
    const int width = (padded.end - padded.begin + padded.step - 1) / padded.step;
    const int tail = strip.tail_of(first_row + i).begin - width;
    const auto put = [&](int place, std::int32_t col, T value) {
      const bool in_tail = place >= width;
      const int at = in_tail ? tail + place : padded.begin + place * padded.step;
      (in_tail ? strip.tail_cols : strip.cols)[at] = col;
      static_cast<T*>(in_tail ? strip.tail_values : strip.values)[at] = value;
    };
    const int begin = starts[i];
    const int end = starts[i + 1];
    for (int k = std::max(begin, 0); k < std::min(end, count); ++k) put(k - begin, cols[k], values[k]);
    for (int place = end - begin; end <= count && place < width; ++place)
      put(place, first_col + static_cast<std::int32_t>(i), T{0});
    return {};
  }
};

/// Multiplies a strip's rows by `in`, whose entries are numbers or groups of them. `Finish`
/// gets each row's product.
template <Scalar T, class Value, class Finish>
struct StripProduct : AlwaysReady {
  Strip strip;
  const Value* in;
  Finish finish;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    Value product = strip.padded_product<T>(i, in);
    product += strip.tail_product<T>(strip.tail_of(i), 0, 1, in);
    return finish(i, product);
  }
};

/// out ← A·in, and the sum inᴴ·out. Both begin at the strip's first row.
template <Scalar T>
struct StoreProduct {
  const T* in;
  T* out;

  EIGENSTREAM_PORTABLE Sums operator()(Index i, T product) const {
    out[i] = product;
    return {real_product(in[i], product)};
  }
};

template <Scalar T>
using MultiplyStrip = StripProduct<T, T, StoreProduct<T>>;

/// Adds to that product, and to its sum, the strip's entries in one other part of a streamed vector. They are listed
/// by row, and the visit to a row's first takes them all.
template <Scalar T>
struct AddCouplings : AlwaysReady {
  const std::int32_t* rows;
  const std::int32_t* cols;
  const T* values;
  Index count;
  const T* other_part;
  const T* in;
  T* out;

  EIGENSTREAM_PORTABLE Sums operator()(Index k) const {
    const std::int32_t i = rows[k];
    if (k > 0 && rows[k - 1] == i) return {};
    T sum{0};
    for (; k < count && rows[k] == i; ++k) sum += values[k] * other_part[cols[k]];
    out[i] += sum;
    return {real_product(in[i], sum)};
  }
};

/// p ← z + β·p. The previous step's d ← d + α·p has waited until now, which saves a pass over p.
template <Scalar T>
struct NextDirection {
  const CgStep* step;  ///< the previous one lies before it
  bool first;          ///< d starts at zero
  bool conjugate;      ///< if not, p starts anew
  const T* z;
  const Real<T>* inverse_diagonal;
  T* p;
  T* d;
  Real<T> alpha = 0;
  Real<T> beta = 0;

  EIGENSTREAM_PORTABLE bool start() {
    if (!first) alpha = static_cast<Real<T>>(step[-1].alpha());
    if (conjugate) beta = static_cast<Real<T>>(step->rho / step[-1].rho);
    return true;
  }
  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    const T old = conjugate ? p[i] : T{0};
    const T sum = first ? T{0} : d[i];
    p[i] = scale_entry(z[i], inverse_diagonal, i) + beta * old;
    d[i] = sum + alpha * old;
    return {};
  }
};

/// r ← r − α·q, and its sums.
template <Scalar T>
struct NextResidual {
  const CgStep* step;
  const T* q;
  const Real<T>* inverse_diagonal;
  bool jacobi;
  T* r;
  Real<T> alpha = 0;

  EIGENSTREAM_PORTABLE bool start() {
    alpha = static_cast<Real<T>>(step->alpha());
    return step->usable();
  }
  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    const T entry = r[i] - alpha * q[i];
    const Real<T> inverse = inverse_diagonal[i];
    r[i] = entry;
    return residual_sums(scalar_cast<Wide<T>>(entry), entry, inverse, jacobi);
  }
};

/// r ← b − A·x from that product, with the same sums. The norms are of the difference before it is rounded.
template <Scalar T>
struct TrueResidual : AlwaysReady {
  const Wide<T>* b;
  const Wide<T>* product;
  const Real<T>* inverse_diagonal;
  bool jacobi;
  T* r;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    const Wide<T> exact = b[i] - product[i];
    const T entry = scalar_cast<T>(exact);
    r[i] = entry;
    return residual_sums(exact, entry, inverse_diagonal[i], jacobi);
  }
};

/// x ← x + d + α·p.
template <Scalar T>
struct AddCorrection : AlwaysReady {
  const T* d;
  double alpha;
  const T* p;
  bool round;  ///< to T, since the result is to have that type
  Wide<T>* x;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    const Wide<T> sum = x[i] + (scalar_cast<Wide<T>>(d[i]) + alpha * scalar_cast<Wide<T>>(p[i]));
    x[i] = round ? scalar_cast<Wide<T>>(scalar_cast<T>(sum)) : sum;
    return {};
  }
};

/// e ← keep·e + gain·D⁻¹(r − A·z) and z ← z + e, with the sum rᴴz. Without that product, e and z start at zero.
template <Scalar T>
struct ChebyshevStep : AlwaysReady {
  Real<T> keep;
  Real<T> gain;
  const T* r;
  const T* product;
  const Real<T>* inverse_diagonal;
  T* e;
  T* z;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    const bool first = product == nullptr;
    const T entry = r[i];
    const Real<T> weight = gain * inverse_diagonal[i];
    const T change = first ? weight * entry : keep * e[i] + weight * (entry - product[i]);
    const T sum = first ? change : z[i] + change;
    e[i] = change;
    z[i] = sum;
    return {real_product(entry, sum)};
  }
};

/// A row of a triangular solve, with the sum rᴴz. The triangle's rows are stored level by level, and `in` may be z.
template <Scalar T>
struct Substitute : AlwaysReady {
  Strip triangle;  ///< without its diagonal, in compressed rows
  const std::int32_t* rows;
  const Real<T>* inverse_diagonal;
  const T* r;
  const T* in;
  T* z;
  Index first = 0;  ///< the stored row that the launch starts at

  EIGENSTREAM_PORTABLE Sums operator()(Index k) const {
    k += first;
    const std::int32_t i = rows[k];
    const T entry = (in[i] - triangle.tail_product<T>(triangle.tail_of(k), 0, 1, z)) * inverse_diagonal[k];
    z[i] = entry;
    return {real_product(r[i], entry)};
  }
};

/// Consecutive levels of a triangular solve, each too narrow to be worth a launch.
template <Scalar T>
struct SubstituteLevels {
  Substitute<T> substitute;
  const std::int32_t* level_starts;
  Range levels;
  bool backward;
};

template <class T>
struct GatherEntries : AlwaysReady {
  const std::int32_t* indices;
  const T* from;
  T* to;

  EIGENSTREAM_PORTABLE Sums operator()(Index i) const {
    to[i] = from[indices[i]];
    return {};
  }
};

/// In cuda/launch_rows.cuh, and instantiated for each kernel in a .cu file.
template <class Kernel>
void run_rows_on_gpu(Queue& queue, const RowLaunch& launch, const Kernel& kernel);

}  // namespace eigenstream::sparse
