// eigenstream's C++ interface: ownership, types and exceptions around eigenstream.h, which describes each job.
// It needs C++17. Nothing of C++ crosses into the library, so any compiler and standard library will do.
#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "eigenstream.h"

namespace eigenstream {
inline namespace v1 {

struct Error : std::runtime_error {
  using std::runtime_error::runtime_error;
};
struct MachineError : Error {
  using Error::Error;
};
struct UsageError : Error {
  using Error::Error;
};
struct CheckFailed : Error {
  using Error::Error;
};
struct Cancelled : Error {
  using Error::Error;
};

/// Throws for any status of the C interface but EIGENSTREAM_OK.
inline void check(int status) {
  if (status == EIGENSTREAM_USAGE_ERROR) throw UsageError(eigenstream_message());
  if (status == EIGENSTREAM_CHECK_FAILED) throw CheckFailed(eigenstream_message());
  if (status == EIGENSTREAM_CANCELLED) throw Cancelled(eigenstream_message());
  if (status != EIGENSTREAM_OK) throw MachineError(eigenstream_message());
}

/// Of this thread's last job, such as "residual" or "failed". NaN if it has none.
inline double figure(const std::string& name) { return eigenstream_figure(name.c_str()); }

template <class T>
constexpr int type_of() {
  constexpr bool complex = std::is_same_v<T, std::complex<float>> || std::is_same_v<T, std::complex<double>>;
  static_assert(complex || std::is_arithmetic_v<T>, "entries are numbers");
  constexpr int kind = complex ? 'c' : std::is_floating_point_v<T> ? 'f' : std::is_signed_v<T> ? 'i' : 'u';
  return (kind * 256) + static_cast<int>(sizeof(T));
}

/// A view of the caller's memory, or a file. An empty one that is given for a result comes to own it.
class Array {
 public:
  Array() = default;
  explicit Array(const eigenstream_array& view) : array_(view) { array_.allocation = nullptr; }
  Array(Array&& other) noexcept : array_(std::exchange(other.array_, {})), path_(std::move(other.path_)) {}
  Array& operator=(Array other) noexcept {
    std::swap(array_, other.array_);
    std::swap(path_, other.path_);
    return *this;
  }
  ~Array() { eigenstream_free(&array_); }

  template <class T>
  static Array vector(const T* data, std::int64_t length) {
    return Array(eigenstream_vector(type_of<T>(), data, length));
  }
  /// Column by column. An `ld` of 0 stands for `rows`.
  template <class T>
  static Array matrix(const T* data, std::int64_t rows, std::int64_t cols, std::int64_t ld = 0) {
    return Array(eigenstream_matrix(type_of<T>(), data, rows, cols, ld == 0 ? rows : ld));
  }
  /// Item by item, and each row by row.
  template <class T>
  static Array stack(const T* data, std::int64_t count, std::int64_t rows, std::int64_t cols) {
    return Array(eigenstream_stack(type_of<T>(), data, count, rows, cols));
  }
  static Array file(const std::string& path) {
    Array array;
    array.path_ = std::make_unique<std::string>(path);
    array.array_ = eigenstream_file(array.path_->c_str());
    return array;
  }

  /// Says that the data are in a GPU's memory.
  Array on_gpu() && {
    array_.memory = EIGENSTREAM_CUDA;
    return std::move(*this);
  }
  /// Says how many entries lie between neighbours along each axis.
  Array strides(std::int64_t first, std::int64_t second = 0, std::int64_t third = 0) && {
    array_.strides[0] = first;
    array_.strides[1] = second;
    array_.strides[2] = third;
    return std::move(*this);
  }
  /// Says that only this triangle is to be read.
  Array triangle(eigenstream_triangle which) && {
    array_.triangle = which;
    return std::move(*this);
  }

  std::int64_t shape(int axis) const { return axis < array_.dimensions ? array_.shape[axis] : 1; }

  /// An entry of an array in host memory.
  template <class T>
  const T& at(std::int64_t i, std::int64_t j = 0, std::int64_t k = 0) const {
    if (array_.data == nullptr || array_.memory != EIGENSTREAM_HOST || array_.type != type_of<T>()) {
      throw UsageError("the array is not in host memory, or not of that type");
    }
    if (std::min({i, j, k}) < 0 || i >= shape(0) || j >= shape(1) || k >= shape(2)) {
      throw UsageError("the index is outside the array");
    }
    return static_cast<const T*>(
        array_.data)[(i * array_.strides[0]) + (j * array_.strides[1]) + (k * array_.strides[2])];
  }

  eigenstream_array* get() { return &array_; }
  const eigenstream_array* get() const { return &array_; }

 private:
  eigenstream_array array_{};
  std::unique_ptr<std::string> path_;
};

struct Subset : eigenstream_subset {
  static Subset all() { return {}; }
  static Subset smallest(std::int64_t k) { return {{EIGENSTREAM_SMALLEST, 0, k, 0, 0}}; }
  static Subset largest(std::int64_t k) { return {{EIGENSTREAM_LARGEST, 0, k, 0, 0}}; }
  /// Counts from 0, and leaves `end` out.
  static Subset index(std::int64_t begin, std::int64_t end) { return {{EIGENSTREAM_INDEX, begin, end - begin, 0, 0}}; }
  static Subset interval(double above, double up_to) { return {{EIGENSTREAM_INTERVAL, 0, 0, above, up_to}}; }
};

class Analysis {
 public:
  Analysis(std::int64_t order, const Array& rows, const Array& cols, const Array* sample = nullptr) {
    check(eigenstream_analysis_create(order, rows.get(), cols.get(), sample != nullptr ? sample->get() : nullptr,
                                      &analysis_));
  }
  ~Analysis() { eigenstream_analysis_destroy(analysis_); }
  Analysis(const Analysis&) = delete;
  Analysis& operator=(const Analysis&) = delete;

  const eigenstream_analysis* get() const { return analysis_; }

 private:
  eigenstream_analysis* analysis_ = nullptr;
};

/// A null pointer for a result says that it is not wanted.
class Context {
 public:
  /// What it throws stops the job, and comes out of the job's call.
  using Progress = std::function<void(std::string_view stage, double fraction)>;

  Context() { check(eigenstream_create(&context_)); }
  ~Context() { eigenstream_destroy(context_); }
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  void set(const std::string& name, const std::string& value) {
    check(eigenstream_set(context_, name.c_str(), value.c_str()));
  }
  /// Takes MPI_Comm_c2f(communicator).
  void set_communicator(int communicator) { check(eigenstream_set_communicator(context_, communicator)); }
  void set_progress(Progress progress) {
    check(eigenstream_set_progress(context_, progress ? &report : nullptr, this));
    progress_ = std::move(progress);
  }
  void cancel() noexcept { eigenstream_cancel(context_); }

  void eig(const Array& a, const Array* b, Array& values, Array* vectors, const Subset& subset = {},
           const std::string& options = {}) {
    finish(eigenstream_eig(context_, a.get(), optional(b), &subset, options.c_str(), values.get(), optional(vectors)));
  }
  void eig_data(const Array& a, const Array* b, const Array* keep, const Array* y, Array& values, Array* vectors,
                Array* projected, const Subset& subset = {}, const std::string& options = {}) {
    finish(eigenstream_eig_data(context_, a.get(), optional(b), optional(keep), optional(y), &subset, options.c_str(),
                                values.get(), optional(vectors), optional(projected)));
  }
  void svd(const Array& a, Array* u, Array& s, Array* vh, const std::string& options = {}) {
    finish(eigenstream_svd(context_, a.get(), options.c_str(), optional(u), s.get(), optional(vh)));
  }
  void svd_field(const std::vector<const Array*>& inputs, const Array* weights, Array* u, Array& s, Array* vh,
                 Array* mean, Array* explained, const std::string& options = {}) {
    std::vector<eigenstream_array> views;
    views.reserve(inputs.size());
    for (const Array* input : inputs) views.push_back(*input->get());
    finish(eigenstream_svd_field(context_, views.data(), static_cast<std::int64_t>(views.size()), optional(weights),
                                 options.c_str(), optional(u), s.get(), optional(vh), optional(mean),
                                 optional(explained)));
  }

  void batch_svd(const Array& a, Array* u, Array& s, Array* vh, Array* status = nullptr,
                 const std::string& options = {}) {
    finish(eigenstream_batch_svd(context_, a.get(), options.c_str(), optional(u), s.get(), optional(vh),
                                 optional(status)));
  }
  void batch_eig(const Array& a, Array& values, Array* vectors, Array* status = nullptr,
                 const std::string& options = {}) {
    finish(
        eigenstream_batch_eig(context_, a.get(), options.c_str(), values.get(), optional(vectors), optional(status)));
  }
  void batch_eig_overlap(const Array& a, const Array& b, Array& values, Array* vectors, Array* status = nullptr,
                         const std::string& options = {}) {
    finish(eigenstream_batch_eig_overlap(context_, a.get(), b.get(), options.c_str(), values.get(), optional(vectors),
                                         optional(status)));
  }
  void batch_solve(const Array& a, const Array& b, Array& x, Array* status = nullptr, const std::string& options = {}) {
    finish(eigenstream_batch_solve(context_, a.get(), b.get(), options.c_str(), x.get(), optional(status)));
  }
  void batch_inverse(const Array& a, Array& inverse, Array* status = nullptr, const std::string& options = {}) {
    finish(eigenstream_batch_inverse(context_, a.get(), options.c_str(), inverse.get(), optional(status)));
  }

  void sparse_solve(const Analysis& analysis, const Array& values, const Array& b, Array& x, Array* status = nullptr,
                    const std::string& options = {}) {
    finish(eigenstream_sparse_solve(context_, analysis.get(), values.get(), b.get(), options.c_str(), x.get(),
                                    optional(status)));
  }
  void eig_sparse(const Array* a_starts, const Array* a_cols, const Array& a, const Array* b_starts,
                  const Array* b_cols, const Array* b, Array& values, Array* vectors, const Subset& subset,
                  const std::string& options = {}, const Array* keep = nullptr, const Array* y = nullptr,
                  Array* projected = nullptr) {
    finish(eigenstream_eig_sparse(context_, optional(a_starts), optional(a_cols), a.get(), optional(b_starts),
                                  optional(b_cols), optional(b), optional(keep), optional(y), &subset, options.c_str(),
                                  values.get(), optional(vectors), optional(projected)));
  }
  void cg(const Array* starts, const Array* cols, const Array& a, const Array& b, const Array* initial, Array& x,
          const std::string& options = {}) {
    finish(eigenstream_cg(context_, optional(starts), optional(cols), a.get(), b.get(), optional(initial),
                          options.c_str(), x.get()));
  }

  eigenstream_context* get() { return context_; }

 private:
  static eigenstream_array* optional(Array* array) { return array != nullptr ? array->get() : nullptr; }
  static const eigenstream_array* optional(const Array* array) { return array != nullptr ? array->get() : nullptr; }

  static int report(void* user, const char* stage, double fraction) noexcept {
    auto& self = *static_cast<Context*>(user);
    try {
      self.progress_(stage, fraction);
      return 0;
    } catch (...) {
      self.thrown_ = std::current_exception();
      return 1;
    }
  }

  void finish(int status) {
    if (status == EIGENSTREAM_CANCELLED && thrown_) std::rethrow_exception(std::exchange(thrown_, nullptr));
    check(status);
  }

  eigenstream_context* context_ = nullptr;
  Progress progress_;
  std::exception_ptr thrown_;
};

class Multiplier {
 public:
  Multiplier(Context& context, const Array& fixed, const std::string& options = {}) {
    check(eigenstream_multiplier_create(context.get(), fixed.get(), options.c_str(), &multiplier_));
  }
  ~Multiplier() { eigenstream_multiplier_destroy(multiplier_); }
  Multiplier(const Multiplier&) = delete;
  Multiplier& operator=(const Multiplier&) = delete;

  void multiply(const Array& frames, Array& products) {
    check(eigenstream_multiply(multiplier_, frames.get(), products.get()));
  }

 private:
  eigenstream_multiplier* multiplier_ = nullptr;
};

}  // namespace v1
}  // namespace eigenstream
