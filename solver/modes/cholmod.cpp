// CHOLMOD's supernodal factorization, through its interface with 64-bit indices.
#include <cholmod.h>
#include <fmt/core.h>
#include <omp.h>

#include <csignal>

#include "ooc/core/error.hpp"
#include "solver/modes/cholesky.hpp"
#include "solver/modes/substitution.hpp"

namespace eigenstream {
namespace {

/// A smaller factorization has supernodes so small that threads only wait for one another. CHOLMOD's own
/// teams have four threads whatever the limit, and each change of a team's size ends or starts threads.
constexpr double flops_worth_threads = 1e11;

/// While it lives, neither CHOLMOD nor the BLAS starts a team, if `alone`.
class Solitude {
 public:
  explicit Solitude(bool alone) {
    if (!alone) return;
    omp_set_num_threads(1);
    omp_set_max_active_levels(0);
  }
  ~Solitude() {
    omp_set_max_active_levels(levels_);
    omp_set_num_threads(threads_);
  }
  Solitude(const Solitude&) = delete;
  Solitude& operator=(const Solitude&) = delete;

 private:
  int threads_ = omp_get_max_threads();
  int levels_ = omp_get_max_active_levels();
};

class Cholmod final : public SparseCholesky {
 public:
  Cholmod(const HostMatrix& a, const HostMatrix& b) : a_(a), b_(b), type_(a.values.view().type) {
    cholmod_l_start(&common_);
    common_.print = 0;
    common_.supernodal = CHOLMOD_SUPERNODAL;
    common_.quick_return_if_not_posdef = 1;
  }

  ~Cholmod() override {
    cholmod_l_free_factor(&factor_, &common_);
    cholmod_l_finish(&common_);
  }
  Cholmod(const Cholmod&) = delete;
  Cholmod& operator=(const Cholmod&) = delete;

  void analyse() {
    list_upper_triangle(1, 1);
    cholmod_sparse matrix = combination();
    // METIS sets handlers of its own for a while, and puts the earlier ones back without their flags.
    struct sigaction on_termination{};
    sigaction(SIGTERM, nullptr, &on_termination);
    factor_ = cholmod_l_analyze(&matrix, &common_);
    sigaction(SIGTERM, &on_termination, nullptr);
    check(factor_ != nullptr, "order the matrix");
    flops_ = common_.fl * (is_complex_type(type_) ? 4 : 1);
    const auto list = [](const void* indices) { return static_cast<const Index*>(indices); };
    substitution_.emplace(Supernodes{.count = narrow<Index>(factor_->nsuper),
                                     .col_starts = list(factor_->super),
                                     .row_starts = list(factor_->pi),
                                     .value_starts = list(factor_->px),
                                     .rows = list(factor_->s),
                                     .order = list(factor_->Perm)});
  }

  Index bytes() const override {
    // CHOLMOD permutes the matrix into a copy.
    const Index copies = 2 * std::ssize(rows_) * (Index{sizeof(Index)} + size_of(type_));
    const Index indices = narrow<Index>(factor_->ssize) + 12 * a_.order();
    return narrow<Index>(factor_->xsize + factor_->maxcsize) * size_of(type_) + indices * Index{sizeof(Index)} +
           copies + substitution_.value().bytes(type_);
  }

  double flops() const override { return flops_; }

  bool factor(double of_a, double of_b) override {
    list_upper_triangle(of_a, of_b);
    cholmod_sparse matrix = combination();
    const Solitude solitude(flops_ < flops_worth_threads || omp_get_max_threads() == 1);
    check(cholmod_l_factorize(&matrix, factor_, &common_) != 0, "factor the matrix");
    return factor_->minor == factor_->n;
  }

  void solve(Op op, AnyView x) override { substitution_.value().solve(op, factor_->x, x); }

 private:
  int xtype() const { return is_complex_type(type_) ? CHOLMOD_COMPLEX : CHOLMOD_REAL; }

  void check(bool done, const char* action) const {
    if (common_.status == CHOLMOD_OUT_OF_MEMORY)
      throw machine_error(fmt::format("CHOLMOD has too little memory to {}", action), "use a machine with more");
    if (!done || common_.status < CHOLMOD_OK)
      throw machine_error(fmt::format("CHOLMOD failed to {} (status {})", action, common_.status));
  }

  /// Column i of the upper triangle is the conjugate of row i of the lower.
  void list_upper_triangle(double of_a, double of_b) {
    starts_.assign(1, 0);
    rows_.clear();
    numbers_.clear();
    dispatch_wide(type_, [&]<Scalar T>() {
      for (Index i = 0; i < a_.order(); ++i) {
        merge_rows<T>(a_, b_, i, [&](Index j, T in_a, T in_b) {
          if (j > i) return;
          const T entry = conj(in_a * of_a + in_b * of_b);
          rows_.push_back(j);
          numbers_.push_back(real(entry));
          if constexpr (is_complex<T>) numbers_.push_back(j == i ? 0 : entry.im);
        });
        starts_.push_back(std::ssize(rows_));
      }
    });
  }

  cholmod_sparse combination() {
    cholmod_sparse matrix{};
    matrix.nrow = matrix.ncol = a_.order();
    matrix.nzmax = rows_.size();
    matrix.p = starts_.data();
    matrix.i = rows_.data();
    matrix.x = numbers_.data();
    matrix.stype = 1;
    matrix.itype = CHOLMOD_LONG;
    matrix.xtype = xtype();
    matrix.dtype = CHOLMOD_DOUBLE;
    matrix.sorted = matrix.packed = 1;
    return matrix;
  }

  const HostMatrix& a_;
  const HostMatrix& b_;
  ScalarType type_;
  std::vector<Index> starts_;
  std::vector<Index> rows_;
  std::vector<double> numbers_;
  double flops_ = 0;
  cholmod_common common_{};
  cholmod_factor* factor_ = nullptr;
  std::optional<Substitution> substitution_;
};

}  // namespace

bool has_sparse_cholesky() { return true; }

std::unique_ptr<SparseCholesky> analyse_cholesky(const HostMatrix& a, const HostMatrix& b) {
  auto cholesky = std::make_unique<Cholmod>(a, b);
  cholesky->analyse();
  return cholesky;
}

}  // namespace eigenstream
