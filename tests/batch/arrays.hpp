// Random stacks in memory, in every layout that the library takes.
#pragma once

#include <random>

#include "batch/dense/batch.hpp"

namespace eigenstream::batch {

enum class Form : std::uint8_t { by_rows, by_columns, gaps, reversed };

/// Its entries depend on their indices and not on its form.
struct Array {
  Array(StackShape shape, Form form, std::uint64_t seed = 0)
      : numbers(shape.count * (shape.rows + 1) * (shape.cols + 1)) {
    view = dense_stack(numbers.data(), shape, form == Form::by_columns ? Order::column_major : Order::row_major);
    if (form == Form::gaps) view.strides = {(shape.rows + 1) * (shape.cols + 1), shape.cols + 1, 1};
    if (form == Form::reversed) {
      view = {view.items({shape.count - 1, shape.count}).data, view.type, shape, {-view.strides.item, shape.cols, 1}};
    }
    std::mt19937_64 random(seed);
    for (Index e = 0; e < shape.count * shape.item_entries(); ++e) entry(e) = std::ldexp(random() >> 11, -52) - 1;
  }
  Array(const Array&) = delete;

  double& operator()(Index k, Index i, Index j) const {
    return reinterpret_cast<double*>(view.data)[k * view.strides.item + i * view.strides.row + j * view.strides.col];
  }
  double& entry(Index e) const {
    return (*this)(e / view.shape.item_entries(), e / view.shape.cols % view.shape.rows, e % view.shape.cols);
  }
  bool operator==(const Array& other) const {
    for (Index e = 0; e < view.shape.count * view.shape.item_entries(); ++e) {
      if (entry(e) != other.entry(e)) return false;
    }
    return true;
  }

  std::vector<double> numbers;
  StackView view;
};

struct Decomposition {
  Decomposition(StackShape shape, Form form, std::uint64_t seed)
      : a(shape, form),
        u({shape.count, shape.rows, std::min(shape.rows, shape.cols)}, form, seed),
        s({shape.count, u.view.shape.cols, 1}, form, seed),
        vh({shape.count, u.view.shape.cols, shape.cols}, form, seed),
        status(shape.count, Status::overflow) {}

  Summary run(Context& context) {
    return batch::run(context, Problem::svd, a.view, {}, {u.view, s.view, vh.view, std::span(status)});
  }

  Array a, u, s, vh;
  std::vector<Status> status;
};

}  // namespace eigenstream::batch
