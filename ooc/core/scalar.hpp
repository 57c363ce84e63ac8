// The four scalar types, with arithmetic that compiles for the host and for CUDA kernels alike.
#pragma once

#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <type_traits>

#ifdef __CUDACC__
#define EIGENSTREAM_PORTABLE __host__ __device__
#else
#define EIGENSTREAM_PORTABLE
#endif

/// Expands MACRO(T) for each scalar type: for explicit instantiations.
#define EIGENSTREAM_FOR_EACH_SCALAR(MACRO) MACRO(float) MACRO(double) MACRO(Complex64) MACRO(Complex128)

namespace eigenstream {

using Index = std::int64_t;

/// Laid out like std::complex, whose operators do not work in device code.
template <std::floating_point R>
struct Complex {
  R re;
  R im;

  Complex() = default;
  EIGENSTREAM_PORTABLE constexpr Complex(R real, R imag = 0) : re(real), im(imag) {}

  EIGENSTREAM_PORTABLE friend constexpr Complex operator-(Complex a) { return {-a.re, -a.im}; }
  EIGENSTREAM_PORTABLE friend constexpr Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  EIGENSTREAM_PORTABLE friend constexpr Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  EIGENSTREAM_PORTABLE friend constexpr Complex operator*(Complex a, R b) { return {a.re * b, a.im * b}; }
  EIGENSTREAM_PORTABLE friend constexpr Complex operator*(R a, Complex b) { return b * a; }
  EIGENSTREAM_PORTABLE friend constexpr Complex operator/(Complex a, R b) { return {a.re / b, a.im / b}; }
  EIGENSTREAM_PORTABLE friend constexpr Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  /// Unscaled: |b|² must be representable.
  EIGENSTREAM_PORTABLE friend constexpr Complex operator/(Complex a, Complex b) {
    return a * Complex{b.re, -b.im} / (b.re * b.re + b.im * b.im);
  }
  EIGENSTREAM_PORTABLE friend constexpr bool operator==(Complex a, Complex b) { return a.re == b.re && a.im == b.im; }
  EIGENSTREAM_PORTABLE constexpr Complex& operator+=(Complex b) { return *this = *this + b; }
  EIGENSTREAM_PORTABLE constexpr Complex& operator-=(Complex b) { return *this = *this - b; }
  EIGENSTREAM_PORTABLE constexpr Complex& operator*=(Complex b) { return *this = *this * b; }
};

using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

template <class T>
constexpr bool is_complex = std::same_as<T, Complex64> || std::same_as<T, Complex128>;

template <class T>
concept Scalar = std::same_as<T, float> || std::same_as<T, double> || is_complex<T>;

template <Scalar T>
using Real = std::conditional_t<std::same_as<T, float> || std::same_as<T, Complex64>, float, double>;

/// T's field in double precision.
template <Scalar T>
using Wide = std::conditional_t<is_complex<T>, Complex128, double>;

template <Scalar T>
EIGENSTREAM_PORTABLE constexpr Real<T> real(T x) {
  if constexpr (is_complex<T>) {
    return x.re;
  } else {
    return x;
  }
}

template <Scalar T>
EIGENSTREAM_PORTABLE constexpr Real<T> imag([[maybe_unused]] T x) {
  if constexpr (is_complex<T>) {
    return x.im;
  } else {
    return 0;
  }
}

/// re + i·im, rounded to T. A real T drops `im`.
template <Scalar T>
EIGENSTREAM_PORTABLE constexpr T make_scalar(double re, [[maybe_unused]] double im = 0) {
  if constexpr (is_complex<T>) {
    return {static_cast<Real<T>>(re), static_cast<Real<T>>(im)};
  } else {
    return static_cast<T>(re);
  }
}

template <Scalar To, Scalar From>
EIGENSTREAM_PORTABLE constexpr To scalar_cast(From x) {
  return make_scalar<To>(real(x), imag(x));
}

template <Scalar T>
EIGENSTREAM_PORTABLE constexpr T conj(T x) {
  if constexpr (is_complex<T>) {
    return {x.re, -x.im};
  } else {
    return x;
  }
}

/// |x|².
template <Scalar T>
EIGENSTREAM_PORTABLE constexpr Real<T> abs2(T x) {
  if constexpr (is_complex<T>) {
    return x.re * x.re + x.im * x.im;
  } else {
    return x * x;
  }
}

/// |x|, without overflow.
template <Scalar T>
EIGENSTREAM_PORTABLE Real<T> magnitude(T x) {
  if constexpr (is_complex<T>) {
    return std::hypot(x.re, x.im);
  } else {
    return std::fabs(x);
  }
}

enum class ScalarType : std::uint8_t { float32, float64, complex64, complex128 };

template <Scalar T>
constexpr ScalarType scalar_type = std::same_as<T, float>       ? ScalarType::float32
                                   : std::same_as<T, double>    ? ScalarType::float64
                                   : std::same_as<T, Complex64> ? ScalarType::complex64
                                                                : ScalarType::complex128;

/// Calls `function.template operator()<T>()` for the T that `type` names: dispatch(type, [&]<Scalar T>() { ... }).
template <class Function>
constexpr decltype(auto) dispatch(ScalarType type, Function&& function) {
  switch (type) {
    case ScalarType::float32:
      return function.template operator()<float>();
    case ScalarType::float64:
      return function.template operator()<double>();
    case ScalarType::complex64:
      return function.template operator()<Complex64>();
    default:
      return function.template operator()<Complex128>();
  }
}

constexpr bool is_complex_type(ScalarType type) {
  return type == ScalarType::complex64 || type == ScalarType::complex128;
}
constexpr bool is_single(ScalarType type) { return type == ScalarType::float32 || type == ScalarType::complex64; }
constexpr ScalarType make_scalar_type(bool complex, bool single) {
  if (complex) return single ? ScalarType::complex64 : ScalarType::complex128;
  return single ? ScalarType::float32 : ScalarType::float64;
}

constexpr ScalarType real_type_of(ScalarType type) { return make_scalar_type(false, is_single(type)); }
constexpr Index size_of(ScalarType type) { return Index{is_single(type) ? 4 : 8} * (is_complex_type(type) ? 2 : 1); }
constexpr double epsilon_of(ScalarType type) {
  return is_single(type) ? std::numeric_limits<float>::epsilon() : std::numeric_limits<double>::epsilon();
}

/// NumPy's name for the type.
constexpr const char* name_of(ScalarType type) {
  if (is_complex_type(type)) return is_single(type) ? "complex64" : "complex128";
  return is_single(type) ? "float32" : "float64";
}

}  // namespace eigenstream
