#include "solver/modes/host_matrix.hpp"

#include <numeric>

#include "ooc/core/error.hpp"
#include "ooc/core/vector_width.hpp"

namespace eigenstream {
namespace {

/// That one thread takes at a time.
constexpr Index host_rows_at_once = 1024;

/// Sorts each row, adds up repeated entries, and closes the gaps.
template <Scalar T>
void tidy_rows(HostMatrix& matrix) {
  T* values = matrix.values.view().as<T>().data;
  std::vector<std::pair<std::int32_t, T>> row;
  Index kept = 0;
  for (Index i = 0; i < matrix.order(); ++i) {
    row.clear();
    for (Index k = matrix.starts[i]; k < matrix.starts[i + 1]; ++k) row.emplace_back(matrix.cols[k], values[k]);
    const auto by_col = [](const auto& left, const auto& right) { return left.first < right.first; };
    if (!std::is_sorted(row.begin(), row.end(), by_col)) std::stable_sort(row.begin(), row.end(), by_col);
    matrix.starts[i] = kept;
    for (const auto& [col, value] : row) {
      if (kept > matrix.starts[i] && matrix.cols[kept - 1] == col) {
        values[kept - 1] += value;
      } else {
        matrix.cols[kept] = col;
        values[kept++] = value;
      }
    }
  }
  matrix.starts.back() = kept;
}

/// A sum of products as if in twice the precision (Ogita, Rump and Oishi's Dot2).
struct CompensatedSum {
  double sum = 0;
  double error = 0;

  void add(double a, double b) {
    const double product = a * b;
    const double next = sum + product;
    const double taken = next - sum;
    error += std::fma(a, b, -product) + ((sum - (next - taken)) + (product - taken));
    sum = next;
  }
  double value() const { return sum + error; }
};

template <Scalar T>
QuadraticForm form_of_rows(const HostMatrix& a, Range rows, const T* z, T* y) {
  const T* values = a.values.view().as<T>().data;
  const auto size_of_entry = [](T x) {
    return is_complex<T> ? std::fabs(real(x)) + std::fabs(imag(x)) : std::fabs(real(x));
  };
  QuadraticForm form;
  for (Index i = rows.begin; i < rows.end; ++i) {
    CompensatedSum re;
    CompensatedSum im;
    double size = 0;
    for (Index k = a.starts[i]; k < a.starts[i + 1]; ++k) {
      const T other = z[a.cols[k]];
      re.add(real(values[k]), real(other));
      if constexpr (is_complex<T>) {
        re.add(-values[k].im, other.im);
        im.add(values[k].re, other.im);
        im.add(values[k].im, other.re);
      }
      size += size_of_entry(values[k]) * size_of_entry(other);
    }
    y[i] = make_scalar<T>(re.value(), im.value());
    form.value += static_cast<long double>(re.value()) * real(z[i]) + static_cast<long double>(im.value()) * imag(z[i]);
    form.size += size * size_of_entry(z[i]);
  }
  return form;
}

template <Scalar T>
void forms_of_rows(const HostMatrix& a, Range rows, View<const T> z, View<T> y, QuadraticForm* forms) {
  cpu::with_widest_vectors([&]<int>() {
    for (Index j = 0; j < z.cols; ++j) forms[j] = form_of_rows(a, rows, &z(0, j), &y(0, j));
  });
}

}  // namespace

Index HostMatrix::bytes_for(Index n, Index entries, ScalarType type) {
  return n * Index{sizeof(Index)} + entries * (Index{sizeof(std::int32_t)} + size_of(type));
}

HostMatrix HostMatrix::read(const Source& source, ScalarType type) {
  const Range all{0, source.info().rows};
  HostMatrix matrix{.starts = std::vector<Index>(all.end + 1)};
  source.read_entries(all, all, [&](Index i, Index /*j*/, Complex128 value) {
    if (value != Complex128{0}) ++matrix.starts[i + 1];
  });
  std::partial_sum(matrix.starts.begin(), matrix.starts.end(), matrix.starts.begin());
  matrix.cols.resize(matrix.starts.back());
  matrix.values = AnyMatrix(matrix.starts.back(), 1, type);
  std::vector<Index> ends = matrix.starts;
  dispatch_wide(type, [&]<Scalar T>() {
    T* values = matrix.values.view().as<T>().data;
    source.read_entries(all, all, [&](Index i, Index j, Complex128 value) {
      if (value == Complex128{0}) return;
      if (ends[i] == matrix.starts[i + 1]) throw usage_error(source.info().name + " changed while it was read");
      matrix.cols[ends[i]] = narrow(j);
      values[ends[i]++] = scalar_cast<T>(value);
    });
    tidy_rows<T>(matrix);
  });
  return matrix;
}

HostMatrix HostMatrix::identity(Index n, ScalarType type) {
  HostMatrix matrix{std::vector<Index>(n + 1), std::vector<std::int32_t>(n), AnyMatrix(n, 1, type)};
  std::iota(matrix.starts.begin(), matrix.starts.end(), 0);
  std::iota(matrix.cols.begin(), matrix.cols.end(), 0);
  dispatch_wide(type, [&]<Scalar T>() { std::fill_n(matrix.values.view().as<T>().data, n, T{1}); });
  return matrix;
}

void HostMatrix::multiply(double factor, AnyConstView x, AnyView y) const {
  const auto pieces = split({0, order()}, host_rows_at_once);
  dispatch_wide(x.type, [&]<Scalar T>() {
#pragma omp parallel for schedule(static) if (pieces.size() > 1)
    for (const Range rows : pieces) {
      const T* entries = values.view().as<T>().data;
      for (Index j = 0; j < x.cols; ++j) {
        const T* in = &x.as<T>()(0, j);
        T* out = &y.as<T>()(0, j);
        for (Index i = rows.begin; i < rows.end; ++i) {
          T sum{0};
          for (Index k = starts[i]; k < starts[i + 1]; ++k) sum += entries[k] * in[cols[k]];
          out[i] = sum * factor;
        }
      }
    }
  });
}

std::vector<QuadraticForm> quadratic_forms(const HostMatrix& a, AnyConstView z, AnyView y) {
  const auto pieces = split({0, a.order()}, host_rows_at_once);
  const Index count = std::ssize(pieces);
  std::vector<QuadraticForm> parts(count * z.cols);
  dispatch_wide(z.type, [&]<Scalar T>() {
#pragma omp parallel for schedule(static) if (count > 1)
    for (Index k = 0; k < count; ++k) {
      forms_of_rows(a, pieces[k], z.as<T>(), y.as<T>(), &parts[k * z.cols]);
    }
  });
  std::vector<QuadraticForm> forms(z.cols);
  for (Index k = 0; k < std::ssize(parts); ++k) {
    forms[k % z.cols].value += parts[k].value;
    forms[k % z.cols].size += parts[k].size;
  }
  return forms;
}

double longest_row(const HostMatrix& a, double shift, const HostMatrix& b, std::span<const double> scaling) {
  long double longest = 0;
  dispatch_wide(a.values.view().type, [&]<Scalar T>() {
    for (Index i = 0; i < a.order(); ++i) {
      long double squares = 0;
      merge_rows<T>(a, b, i, [&](Index j, T of_a, T of_b) {
        const T entry = (of_a + of_b * shift) * scaling[i] * scaling[j];
        for (const long double part : {real(entry), imag(entry)}) squares += part * part;
      });
      longest = std::max(longest, squares);
    }
  });
  return static_cast<double>(std::sqrt(longest));
}

}  // namespace eigenstream
