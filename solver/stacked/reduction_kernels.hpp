// One reflector of a blocked Householder reduction (LAPACK's ?latrd and ?labrd), for all items of a stack.
//
// The reflector of a vector x is v = (1, scale·x̃), where x̃ is x below its pivot. The step needs B·v, where B is what
// the reflectors so far have made of op(A): B = op(A) − far·nearᴴ for two panels. The first kernel multiplies by x̃
// while it finds the scale, so that a step has one pass over A and one wait. All sums have a fixed order.
#pragma once

#include "ooc/core/stack.hpp"
#include "ooc/device/lanes.hpp"
#include "solver/panel/householder.hpp"

#ifdef __CUDACC__
#include "ooc/algebra/cuda/warp.cuh"
#endif

namespace eigenstream::kernels {

/// A warp multiplies a tile of A. Its partial sums add 8% to what it reads.
constexpr int stacked_tile_rows = 128;
constexpr int stacked_tile_cols = 32;

/// Between a batch of loads and their uses. The assembler would otherwise move each load to its use, to save registers.
EIGENSTREAM_PORTABLE inline void issue_loads() {
#ifdef __CUDA_ARCH__
  __syncwarp(__activemask());
#endif
}

enum class Operand : std::uint8_t {
  hermitian,  ///< from the lower triangle and the whole of the tiles' diagonal blocks
  plain,
  adjoint
};

/// What one kernel of a step leaves for the next.
template <Scalar T>
struct StepScalars {
  Householder<T> reflector;
  T pivot_product;  ///< tau·B·v in the pivot's row
};

template <Scalar T>
struct ReflectorStep {
  /// The columns that a warp loads together.
  static constexpr int batch = 32 / sizeof(T);

  Operand operand;
  int pivot;
  int first;       ///< row of B that is still wanted
  int used;        ///< columns of the panels
  bool backwards;  ///< through the items, so that a pass starts with what the one before has left in the cache
  Stack<T> a;
  Stack<T> near;  ///< x's panel, which gets v
  Stack<T> far;   ///< B·v's panel, which gets tau·B·v
  Stack<T> x;
  Stack<T> next;            ///< gets the next step's x
  Stack<T> stored;          ///< a column, or none, that gets v
  Stack<T> partials;        ///< of op(A)·x̃: a column for each strip of tiles, and then one for each tile of a strip
  Stack<T> dots;            ///< nearᴴ·x̃, and the conjugate of near's pivot row
  Stack<Real<T>> overlaps;  ///< parts of vᴴ·B·v
  StepScalars<T>* scalars;
  T* tau;        ///< this step's, of the first item, and `a.first.cols` apart
  double* beta;  ///< likewise

  EIGENSTREAM_PORTABLE int length() const { return static_cast<int>(x.first.rows); }
  EIGENSTREAM_PORTABLE int height() const { return static_cast<int>(next.first.rows); }
  EIGENSTREAM_PORTABLE int first_strip() const { return pivot / stacked_tile_cols; }
  EIGENSTREAM_PORTABLE int end_strip() const { return (length() + stacked_tile_cols - 1) / stacked_tile_cols; }

  /// The row at which a strip's tiles start.
  EIGENSTREAM_PORTABLE int top(int strip) const {
    return (operand == Operand::hermitian ? strip : first / stacked_tile_cols) * stacked_tile_cols;
  }
  EIGENSTREAM_PORTABLE int tiles(int strip) const {
    return (height() - top(strip) + stacked_tile_rows - 1) / stacked_tile_rows;
  }

  EIGENSTREAM_PORTABLE int panel_tasks() const { return (used + batch - 1) / batch; }
  Index product_tasks() const {
    if (operand == Operand::adjoint) return ceil_div(height() - first, batch);
    return Index{end_strip() - first_strip()} * tiles(first_strip());
  }
};

/// The tasks are the reflector's scalars, the products with the panel, and those with A.
template <Scalar T>
struct MultiplyByTail : ReflectorStep<T> {
  using Step = ReflectorStep<T>;
  using Step::a, Step::batch, Step::pivot;

  EIGENSTREAM_PORTABLE void operator()(int lane, int task, Index turn) const {
    const Index k = this->backwards ? a.count - 1 - turn : turn;
    if (task == 0) return make_reflector(lane, k);
    task -= 1;
    if (task < this->panel_tasks()) return multiply_panel(lane, task * batch, k);
    task -= this->panel_tasks();
    if (this->operand == Operand::adjoint) {
      return multiply_columns(lane, a[k], {this->first + task * batch, this->height()}, k, this->partials[k].data);
    }
    const int strips = this->end_strip() - this->first_strip();
    const int strip = this->first_strip() + task % strips;
    if (task / strips < this->tiles(strip)) multiply_tile(lane, strip, task / strips, k);
  }

  EIGENSTREAM_PORTABLE void make_reflector(int lane, Index k) const {
    const T* x = this->x[k].data;
    Real<T> tail = 0;
    EIGENSTREAM_SEVERAL_LOADS
    for (int i = pivot + 1 + lane; i < this->length(); i += WarpLanes::count) tail += abs2(x[i]);
    const Householder<T> reflector = make_householder(x[pivot], WarpLanes::total(tail));
    if (lane > 0) return;
    this->scalars[k].reflector = reflector;
    this->tau[k * a.first.cols] = reflector.tau;
    this->beta[k * a.first.cols] = reflector.beta;
  }

  EIGENSTREAM_PORTABLE void multiply_panel(int lane, int column, Index k) const {
    for (int l = column + lane; l < std::min(column + batch, this->used); l += WarpLanes::count) {
      this->dots[k](l, 1) = conj(this->near[k](pivot, l));
    }
    multiply_columns(lane, this->near[k], {column, this->used}, k, this->dots[k].data);
  }

  /// sums[j] ← matrix(:, j)ᴴ·x̃ for a batch from the start of `columns`. Past their end it repeats the last.
  EIGENSTREAM_PORTABLE void multiply_columns(int lane, View<T> matrix, Range columns, Index k, T* sums) const {
    constexpr int depth = 4;
    const T* x = this->x[k].data;
    const int last = this->length() - 1;
    const T* starts[batch];
    T sum[batch];
    EIGENSTREAM_IN_REGISTERS
    for (int c = 0; c < batch; ++c) {
      starts[c] = &matrix(0, std::min(columns.begin + c, columns.end - 1));
      sum[c] = T{0};
    }
    for (int top = pivot + 1 + lane; top <= last; top += depth * WarpLanes::count) {
      T factors[depth];
      T entries[depth][batch];
      EIGENSTREAM_IN_REGISTERS
      for (int r = 0; r < depth; ++r) {
        const int i = top + r * WarpLanes::count;
        factors[r] = i <= last ? x[i] : T{0};
        EIGENSTREAM_IN_REGISTERS
        for (int c = 0; c < batch; ++c) entries[r][c] = i <= last ? starts[c][i] : T{0};
      }
      issue_loads();
      EIGENSTREAM_IN_REGISTERS
      for (int r = 0; r < depth; ++r) {
        EIGENSTREAM_IN_REGISTERS
        for (int c = 0; c < batch; ++c) sum[c] += conj(entries[r][c]) * factors[r];
      }
    }
    store_totals(lane, sum, columns, sums);
  }

  /// Destroys `sum`.
  EIGENSTREAM_PORTABLE static void store_totals([[maybe_unused]] int lane, T (&sum)[batch], Range columns, T* to) {
#ifdef __CUDA_ARCH__
    constexpr int sharing = WarpLanes::count / batch;
    const T total = cuda::warp_sums(sum, lane);
    if (lane % sharing == 0 && lane / sharing < columns.size()) to[columns.begin + lane / sharing] = total;
#else
    std::copy_n(sum, std::min<Index>(batch, columns.size()), to + columns.begin);
#endif
  }

  /// The tile times x̃, and for a Hermitian matrix also its mirror image. A lane keeps some rows' sums.
  EIGENSTREAM_PORTABLE void multiply_tile(int lane, int strip, int tile, Index k) const {
    constexpr int rows = stacked_tile_rows / WarpLanes::count;
    const bool mirrored = this->operand == Operand::hermitian;
    const T* x = this->x[k].data;
    const int top = this->top(strip) + tile * stacked_tile_rows + lane;
    const int end = std::min((strip + 1) * stacked_tile_cols, this->length());
    const int height = this->height();
    T own_x[rows];
    T row_sum[rows];
    EIGENSTREAM_IN_REGISTERS
    for (int r = 0; r < rows; ++r) {
      const int i = top + r * WarpLanes::count;
      own_x[r] = mirrored && i >= end && i < height ? x[i] : T{0};
      row_sum[r] = T{0};
    }
    for (int left = std::max(strip * stacked_tile_cols, pivot / batch * batch); left < end; left += batch) {
      T factors[batch];
      T entries[batch][rows];
      EIGENSTREAM_IN_REGISTERS
      for (int c = 0; c < batch; ++c) {
        const int j = std::min(left + c, end - 1);
        const T* column = &a[k](top, j);
        factors[c] = left + c > pivot && left + c < end ? x[j] : T{0};
        EIGENSTREAM_IN_REGISTERS
        for (int r = 0; r < rows; ++r)
          entries[c][r] = top + r * WarpLanes::count < height ? column[r * WarpLanes::count] : T{0};
      }
      issue_loads();
      T column_sum[batch];
      EIGENSTREAM_IN_REGISTERS
      for (int c = 0; c < batch; ++c) {
        column_sum[c] = T{0};
        EIGENSTREAM_IN_REGISTERS
        for (int r = 0; r < rows; ++r) {
          row_sum[r] += entries[c][r] * factors[c];
          column_sum[c] += conj(entries[c][r]) * own_x[r];
        }
      }
      if (mirrored) store_totals(lane, column_sum, {left, end}, &this->partials[k](0, this->end_strip() + tile));
    }
    EIGENSTREAM_IN_REGISTERS
    for (int r = 0; r < rows; ++r) {
      const int i = top + r * WarpLanes::count;
      if (i < height) this->partials[k](i, strip) = row_sum[r];
    }
  }
};

/// A task is a warp's worth of rows. It stores v and y = tau·B·v, and the next x, which is B's pivot column less y.
template <Scalar T>
struct FormProducts : ReflectorStep<T> {
  /// The entries of a row that a lane loads together. There are too few rows to hide the latency of fewer.
  static constexpr int depth = sizeof(T) == 4 ? 16 : 8;

  /// Row i of B's pivot column and of B·x̃.
  struct Row {
    T head;
    T tail;
  };

  EIGENSTREAM_PORTABLE void operator()(int lane, int task, Index k) const {
    const Householder<T> reflector = this->scalars[k].reflector;
    Real<T> overlap = 0;
    for (int i = task * WarpLanes::on_gpu + lane; i < (task + 1) * WarpLanes::on_gpu; i += WarpLanes::count) {
      const bool in_tail = i > this->pivot && i < this->length();
      const bool wanted = i >= this->first && i < this->height();
      const T x = in_tail ? this->x[k](i, 0) : T{0};
      const Row row = wanted ? form_row(i, k) : Row{};
      const T v = in_tail ? x * reflector.scale : T{static_cast<Real<T>>(i == this->pivot)};
      if (i >= this->pivot && i < this->length()) this->near[k](i, this->used) = v;
      if (i < this->length() && !this->stored.first.empty()) this->stored[k](i, 0) = v;
      if (!wanted) continue;
      const T product = row.head + reflector.scale * row.tail;
      const T y = reflector.tau * product;
      this->far[k](i, this->used) = y;
      this->next[k](i, 0) = row.head - y;
      if (i == this->pivot) this->scalars[k].pivot_product = y;
      overlap += real(conj(v) * product);
    }
    if (this->operand != Operand::hermitian) return;
    overlap = WarpLanes::total(overlap);
    if (lane == 0) this->overlaps[k](task, 0) = overlap;
  }

  EIGENSTREAM_PORTABLE Row form_row(int i, Index k) const {
    const T* tail_dots = &this->dots[k](0, 0);
    const T* head_dots = &this->dots[k](0, 1);
    Row row{this->operand == Operand::adjoint ? conj(this->a[k](this->pivot, i)) : this->a[k](i, this->pivot),
            add_partials(i, k)};
    const auto entry = [&, far = this->far[k]](int l) { return far(i, l); };
    for_each_term(this->used, entry, [&](int l, T factor) {
      row.tail -= factor * tail_dots[l];
      row.head -= factor * head_dots[l];
    });
    return row;
  }

  EIGENSTREAM_PORTABLE T add_partials(int i, Index k) const {
    const View<T> partials = this->partials[k];
    if (this->operand == Operand::adjoint) return partials(i, 0);
    const bool mirrored = this->operand == Operand::hermitian;
    const int own = i / stacked_tile_cols;
    const int strips = (mirrored ? own + 1 : this->end_strip()) - this->first_strip();
    const auto entry = [&](int term) {
      return partials(i, term + (term < strips ? this->first_strip() : this->end_strip() - strips));
    };
    T sum{0};
    for_each_term(strips + (mirrored ? this->tiles(own) : 0), entry, [&](int /*term*/, T part) { sum += part; });
    return sum;
  }

  /// use(l, load(l)) for l < terms, in order, and then for some zeros: an unrolled loop would take its last terms one
  /// by one.
  template <class Load, class Use>
  EIGENSTREAM_PORTABLE static void for_each_term(int terms, const Load& load, const Use& use) {
    for (int start = 0; start < terms; start += depth) {
      T entries[depth];
      EIGENSTREAM_IN_REGISTERS
      for (int l = 0; l < depth; ++l) entries[l] = start + l < terms ? load(start + l) : T{0};
      issue_loads();
      EIGENSTREAM_IN_REGISTERS
      for (int l = 0; l < depth; ++l) use(std::min(start + l, terms - 1), entries[l]);
    }
  }
};

/// For a Hermitian matrix, y becomes w = y − ½·|tau|²·(vᴴ·B·v)·v, and the panels take v·wᴴ beside w·vᴴ.
template <Scalar T>
struct MirrorUpdate : ReflectorStep<T> {
  double* diagonal;  ///< the pivot's entry, like `beta`

  EIGENSTREAM_PORTABLE void operator()(int lane, int task, Index k) const {
    const StepScalars<T> scalars = this->scalars[k];
    const Index n = this->length();
    Real<T> overlap = 0;
    for (Index part = lane; part * WarpLanes::on_gpu < n; part += WarpLanes::count)
      overlap += this->overlaps[k](part, 0);
    const Real<T> shift = abs2(scalars.reflector.tau) * WarpLanes::total(overlap) * Real<T>{-0.5};
    const T of_v = conj(scalars.pivot_product) + T{2 * shift};
    const Index top = this->pivot + Index{task} * WarpLanes::on_gpu;
    for (Index i = top + lane; i < std::min(top + WarpLanes::on_gpu, n); i += WarpLanes::count) {
      const T v = this->near[k](i, this->used);
      const T w = this->far[k](i, this->used) + v * shift;
      const T next = this->next[k](i, 0) - v * of_v;
      this->far[k](i, this->used) = this->near[k](i, this->used + 1) = w;
      this->far[k](i, this->used + 1) = v;
      this->next[k](i, 0) = next;
      if (i == this->pivot) diagonal[k * n] = real(next);
    }
  }
};

/// The first x, and the entries that no step gives.
template <Scalar T>
struct StartReduction {
  Stack<T> a;
  Stack<T> right_reflectors;
  Stack<T> x;
  View<T> taus;
  View<double> diagonals;
  EIGENSTREAM_PORTABLE void operator()(Index i, Index /*j*/, Index k) const {
    const Index n = a.first.cols;
    x[k](i, 0) = a[k](i, 0);
    if (i < right_reflectors.first.cols) right_reflectors[k](i, n - 1) = T{0};
    if (i > 0) return;
    diagonals(k * n, 0) = real(a[k](0, 0));
    diagonals(k * n + n - 1, 1) = 0;
    taus(k * n + n - 1, 0) = taus(k * n + n - 1, 1) = T{0};
  }
};

}  // namespace eigenstream::kernels
