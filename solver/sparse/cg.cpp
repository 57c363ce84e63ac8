// The driver: it scales each right-hand side, runs the recurrence, and judges it by the true residual.
#include "solver/sparse/cg.hpp"

#include <fmt/core.h>

#include "solver/sparse/cg_checkpoint.hpp"
#include "solver/sparse/recurrence.hpp"
#include "solver/sparse/storage.hpp"

#include "ooc/io/entries.hpp"

namespace eigenstream {
namespace {

using sparse::CgVectors;
using sparse::Recurrence;
using sparse::TiledRows;

constexpr Index largest_block = 64;
constexpr Index vector_piece = 1 << 12;

/// Mixed precision replaces the residual whenever its square has fallen this far, and keeps the direction (van der
/// Vorst and Ye's reliable updates). Where the two squares differ by more than `most_drift`, single precision is lost.
constexpr double replacement_drop = 1e-2;
constexpr double most_drift = 4;

/// The scaled residual is brought within this many tolerances, which costs an evenly scaled system no iteration.
constexpr double scaled_aim = 2;

/// The restarts that may fail to halve the true residual's square, before rounding is blamed.
constexpr int most_stalls = 4;

/// Workers agree on a pause after about this many entries have been multiplied, and at least once in `steps_at_once`.
constexpr Index entries_between_pauses = Index{1} << 28;

ScalarType with_precision(ScalarType type, bool single) { return make_scalar_type(is_complex_type(type), single); }

Complex128 times_power_of_two(Complex128 z, int exponent) {
  return {std::ldexp(z.re, exponent), z.im == 0 ? z.im : std::ldexp(z.im, exponent)};
}

/// What `work` returns for each piece of the rows, for which it gets zeroed host memory. The context's threads share
/// the pieces if `threaded`.
template <class Work>
auto map_pieces(Range rows, bool threaded, const Work& work) {
  const auto pieces = split(rows, vector_piece);
  std::vector<std::invoke_result_t<Work, Range, View<Complex128>>> results(pieces.size());
  FirstFailure failure;
#pragma omp parallel for schedule(static) if (threaded && pieces.size() > 1)
  for (std::size_t k = 0; k < pieces.size(); ++k) {
    failure.guard([&] {
      Matrix<Complex128> piece(pieces[k].size(), 1);
      results[k] = work(pieces[k], piece.view());
    });
  }
  failure.rethrow();
  return results;
}

/// Throws a usage error for triangles that disagree, and for a diagonal entry that is not positive. The solution is
/// judged against the matrix as given, so slight differences can do no harm.
sparse::Survey survey_system(Communicator& workers, const Source& matrix, Index alignment) {
  sparse::Survey survey(workers, matrix, alignment);
  if (!survey.exactly_hermitian) {
    const ScalarType origin = matrix.info().rounding > 0 ? ScalarType::float32 : matrix.info().type;
    sparse::require_hermitian(
        workers, matrix, {.relative = std::max(1e-8, 16 * epsilon_of(origin))},
        "conjugate gradients need it to be; if a Matrix Market file holds one triangle, its banner must say so");
  }
  if (!(survey.least_diagonal > 0)) {
    const auto first = std::ranges::find_if(survey.diagonal, [](double entry) { return !(entry > 0); });
    throw sparse::not_positive_definite(matrix, fmt::format("its diagonal entry {}, counted from 1, is {}",
                                                            first - survey.diagonal.begin() + 1, *first));
  }
  // The scaled diagonal is centred on 1.
  survey.exponent =
      std::clamp(-(std::ilogb(survey.least_diagonal) + std::ilogb(survey.greatest_diagonal)) / 2, -1022, 1022);
  return survey;
}

class CgSolver {
 public:
  CgSolver(Context& context, const sparse::Survey& survey, const CgOptions& options, Pauser* pauser)
      : context_(context),
        survey_(survey),
        options_(options),
        most_iterations_(options.max_iterations.value_or(std::max<Index>(100, 10 * std::ssize(survey.diagonal)))),
        vectors_(context, vector_shape(), options),
        maker_(context, survey, vectors_.b.part_size(), vectors_.scratch.data) {
    result_.tolerance = options.tolerance.value_or(is_single(options.type) ? 1e-4 : 1e-8);
    const bool single = options.mixed || is_single(options.type);
    vectors_.prepare(context, survey.halo);
    vectors_.set_type(context, with_precision(options.type, single));
    context.stage("storage", [&] {
      (single ? single_matrix_ : matrix_) = choose_storage(maker_, vectors_, options.storage, result_);
      if (single) matrix_ = std::make_unique<TiledRows>(maker_, double_storage(), vectors_.x.type());
    });
    if (pauser != nullptr) checkpoints_.emplace(context, *pauser, vectors_, survey.share);
    context.stage("preconditioner",
                  [&] { use_precision(single && !(checkpoints_ && checkpoints_->resumes_in_double())); });
  }

  /// A right-hand side that finds single precision wanting leaves the later ones in double too.
  CgResult solve(const Source& rhs, const Source* initial, Sink& x) {
    for (Index c = 0; c < rhs.info().cols; ++c) {
      int exponent = 0;
      Recurrence::Squares of_b;
      const auto load_x = [&] {
        load(of_b.residual > 0 ? initial : nullptr, c, exponent - survey_.exponent, vectors_.x,
             is_single(options_.type));
      };
      context_.stage("load", [&] {
        if (const double largest = largest_entry(rhs, c); largest > 0) exponent = -std::ilogb(largest);
        of_b = load(&rhs, c, exponent, vectors_.b, false);
        if (initial != nullptr) largest_entry(*initial, c);
        load_x();
      });
      CgColumn column{.history = {0}};
      const bool finished = checkpoints_ && checkpoints_->has_finished(c);
      if (checkpoints_) checkpoints_->begin_steps();
      if (finished) {
        column = checkpoints_->restore_finished(c);
      } else if (of_b.residual > 0) {
        column = context_.stage("iterate", [&] { return iterate(of_b, load_x, rhs.info().cols); });
      }
      if (!context_.stage("write", [&] { return store(x, c, survey_.exponent - exponent); })) {
        column.end = CgEnd::broke_down;
      }
      result_.columns.push_back(std::move(column));
      if (!checkpoints_ || finished || c + 1 == rhs.info().cols) continue;
      checkpoints_->keep_solution(c);
      checkpoints_->pause(result_.columns);
    }
    return std::move(result_);
  }

 private:
  sparse::VectorShape vector_shape() const {
    const sparse::Halo& halo = survey_.halo;
    return sparse::fit_vectors({survey_.share.size(), std::ssize(halo.needed), std::ssize(halo.exported)}, options_,
                               context_.resources(), context_.scheduler().cache_bytes());
  }

  /// Where it serves only for the true residual, or the chosen format fits only in single precision, CSR does.
  Storage double_storage() const {
    const auto format = sparse::format_for(result_.storage, survey_.lengths);
    return options_.mixed && maker_.cut(format, survey_.lengths, vectors_.x.type()).fits ? result_.storage
                                                                                         : Storage::csr;
  }

  void use_precision(bool single) {
    recurrence_.reset();
    if (!single && single_matrix_) {
      single_matrix_.reset();
      vectors_.set_type(context_, options_.type);
    }
    recurrence_.emplace(maker_, vectors_, single ? *single_matrix_ : *matrix_, *matrix_, options_);
    result_.streamed |= recurrence_->streamed();
    result_.shift = recurrence_->shift();
  }

  /// Collective.
  double largest_of(const std::vector<double>& sizes) const {
    return context_.workers().max(sizes.empty() ? 0 : std::ranges::max(sizes));
  }

  double largest_entry(const Source& source, Index c) const {
    return largest_of(map_pieces(survey_.share, true, [&](Range rows, View<Complex128> piece) {
      double largest = 0;
      source.read(rows.begin, c, piece);
      for (Index i = 0; i < rows.size(); ++i) {
        if (!is_finite(piece(i, 0))) refuse_entry(source.info(), piece(i, 0), rows.begin + i, c);
        largest = std::max(largest, entry_size(piece(i, 0)));
      }
      return largest;
    }));
  }

  /// vector ← 2^exponent·(column c), or zero without a source. Returns the squares of its norms.
  Recurrence::Squares load(const Source* source, Index c, int exponent, const sparse::PartedVector& vector,
                           bool round_to_single) const {
    const double matrix_scale = std::ldexp(1.0, survey_.exponent);
    sparse::Sums total;
    vector.load(context_, vectors_.rows, [&](Index first, AnyView staged) {
      const auto load_piece = [&](Range rows, View<Complex128> piece) {
        const Index top = survey_.share.begin + first + rows.begin;
        sparse::Sums sums;
        if (source != nullptr) source->read(top, c, piece);
        for (Index i = 0; source != nullptr && i < rows.size(); ++i) {
          Complex128& entry = piece(i, 0);
          entry = times_power_of_two(entry, exponent);
          if (round_to_single) entry = scalar_cast<Complex128>(scalar_cast<Complex64>(entry));
          sums.add({abs2(entry), abs2(entry / (survey_.diagonal[top + i] * matrix_scale))});
        }
        convert(piece, staged.row_range(rows));
        return sums;
      };
      for (const sparse::Sums sums : map_pieces({0, staged.rows}, true, load_piece)) total.add(sums);
    });
    std::array squares{total.first, total.second};
    context_.workers().all_reduce(std::span<double>(squares), Reduction::sum);
    return {.residual = squares[0], .scaled = squares[1]};
  }

  /// Writes 2^exponent·x. Returns whether that is within the range in which its type has all its digits.
  bool store(Sink& sink, Index c, int exponent) const {
    std::vector<double> sizes;
    StagingRing& ring = context_.staging();
    for (const auto& part : ring.pieces(survey_.share.size(), 1, vectors_.x.type())) {
      auto& slot = ring.next();
      wait_for(slot.free);
      const AnyView staged = slot.view(part.rows.size(), 1, vectors_.x.type());
      vectors_.x.get(context_, part.rows.begin, staged);
      const auto store_piece = [&](Range rows, View<Complex128> piece) {
        double largest = 0;
        AnyView mine = staged.row_range(rows);
        convert(mine, piece);
        for (Complex128& entry : std::span(piece.data, rows.size())) {
          largest = std::max({largest, std::abs(entry.re), std::abs(entry.im)});
          entry = times_power_of_two(entry, exponent);
        }
        mine.type = options_.type;
        convert(piece, mine);
        sink.write(survey_.share.begin + part.rows.begin + rows.begin, c, mine);
        return largest;
      };
      std::ranges::copy(map_pieces({0, staged.rows}, !sink.calls_gpu(), store_piece), std::back_inserter(sizes));
    }
    const double size = largest_of(sizes);
    using Single = std::numeric_limits<float>;
    using Double = std::numeric_limits<double>;
    const int range = is_single(options_.type) ? Single::max_exponent : Double::max_exponent;
    const int digits = is_single(options_.type) ? Single::digits : Double::digits;
    return size == 0 || (std::isfinite(size) && Range{digits - range, range}.contains(std::ilogb(size) + exponent));
  }

  /// Errors are kept as their squares.
  CgColumn iterate(Recurrence::Squares of_b, const std::function<void()>& load_x, Index column_count) {
    const double target = result_.tolerance * result_.tolerance * of_b.residual;
    const double weight = of_b.residual / of_b.scaled / (scaled_aim * scaled_aim);
    const auto relative = [&](double square) { return std::sqrt(square / of_b.residual); };
    CgColumn column;
    std::size_t entered = 0;  // of the present run's residuals, in the column
    const auto replace_residual = [&] {
      const Recurrence::Squares squares = recurrence_->replace_residual(weight);
      column.residual = relative(squares.residual);
      column.scaled_residual = std::sqrt(squares.scaled / of_b.scaled);
      // A NaN in either sum must not be lost in their maximum.
      return std::isnan(weight * squares.scaled) ? std::numeric_limits<double>::quiet_NaN() : squares.error;
    };
    sparse::CgCourse course{.aim = target};
    const bool resumed = checkpoints_ && checkpoints_->resumes(std::ssize(result_.columns));
    if (resumed) {
      std::tie(column, course) = checkpoints_->restore_iteration();
      recurrence_->resume(course.last);
    }
    last_pause_ = column.iterations;
    double square = replace_residual();
    if (!resumed) {
      column.history = {column.residual};
      course.best = square;
    }
    // Progress is the share of the digits that have been gained. Some is always reported, so that a caller can cancel.
    const std::function<void(const Recurrence::Run&)> progress = [&, start = square,
                                                                  done = 0.0](const Recurrence::Run& run) mutable {
      const double gained = std::min(1.0, std::log(start / run.error) / std::log(start / target));
      const double share =
          std::max(std::numeric_limits<double>::min(), (gained - done) / static_cast<double>(column_count));
      done = std::max(done, gained);
      context_.scheduler().run(Task{{}, [](Queue&) {}, share});
      for (const double next : std::span(run.residuals).subspan(std::exchange(entered, run.residuals.size()))) {
        column.history.push_back(relative(next));
        ++column.iterations;
      }
      if (is_single(vectors_.r.type())) column.single_iterations = column.iterations;
      if (!run.breakdown && std::isfinite(run.error) && run.error > target) pause(column, course, run);
    };
    // ic0's factors depend on the workers and the budget, and a direction is conjugate only under the same ones.
    bool conjugate = resumed && options_.preconditioner != Preconditioner::ic0 && square <= most_drift * course.error;
    while (!(square <= target)) {
      const bool single = is_single(vectors_.r.type());
      const bool updating = single && options_.mixed;
      const Index allowed = (updating ? most_iterations_ / 2 : most_iterations_) - column.iterations;
      if (!updating && !std::isfinite(square)) column.end = CgEnd::broke_down;
      if (!updating && allowed == 0) column.end = CgEnd::out_of_iterations;
      if (column.end != CgEnd::converged) break;

      // Below rounding, the recurrence's residual says nothing of the true one.
      const double drop = updating ? replacement_drop : std::pow(epsilon_of(vectors_.r.type()), 2);
      Recurrence::Run run;
      entered = 0;
      if (allowed > 0 && std::isfinite(square)) {
        run = recurrence_->run(std::max(course.aim, drop * square), allowed, std::exchange(conjugate, false), progress);
      }
      square = replace_residual();
      if (square <= target) break;

      if (updating) {
        conjugate = !run.breakdown && !run.residuals.empty() && square <= most_drift * run.error;
        if (conjugate) continue;
        use_precision(false);
        if (!std::isfinite(square)) load_x();
        square = replace_residual();
      } else if (run.breakdown) {
        if (!single && run.breakdown->curvature <= 0 && run.breakdown->rho > 0) throw indefinite(column.iterations);
        column.end = CgEnd::broke_down;
      } else if (column.iterations < most_iterations_) {
        course.aim = target / 4;
        if (!(square < course.best / 2) && ++course.stalls == most_stalls) column.end = CgEnd::stagnated;
        course.best = std::min(course.best, square);
      }
      if (column.end != CgEnd::converged) break;
    }
    const double scaled_limit = scaled_tolerance_factor * result_.tolerance;
    if (column.residual <= result_.tolerance && column.scaled_residual <= scaled_limit) column.end = CgEnd::converged;
    return column;
  }

  void pause(const CgColumn& column, sparse::CgCourse course, const Recurrence::Run& run) {
    const Index interval = std::clamp<Index>(entries_between_pauses / result_.entries, 1, sparse::steps_at_once);
    if (!checkpoints_ || column.iterations < last_pause_ + interval) return;
    last_pause_ = column.iterations;
    course.error = run.error;
    course.last = run.last;
    checkpoints_->pause(result_.columns, column, &course);
  }

  Error indefinite(Index iterations) const {
    return sparse::not_positive_definite(survey_.source,
                                         fmt::format("iteration {} found a vector p with p'Ap <= 0", iterations + 1));
  }

  Context& context_;
  const sparse::Survey& survey_;
  CgOptions options_;
  Index most_iterations_;
  Allocated<CgVectors> vectors_;
  sparse::StripMaker maker_;
  std::unique_ptr<TiledRows> matrix_;  ///< in double precision
  std::unique_ptr<TiledRows> single_matrix_;
  std::optional<Recurrence> recurrence_;
  std::optional<sparse::CgCheckpoints> checkpoints_;
  Index last_pause_ = 0;  ///< the present column's iterations by then
  CgResult result_;
};

}  // namespace

void check_cg(const MatrixInfo& matrix, const MatrixInfo& rhs, const MatrixInfo* initial, const CgOptions& options) {
  const auto size = [](const MatrixInfo& info) {
    return fmt::format("{} is {} x {}", info.name, info.rows, info.cols);
  };
  if (matrix.rows != matrix.cols || matrix.rows < 1) throw usage_error(size(matrix), "cg needs a square matrix");
  if (rhs.rows != matrix.rows) {
    throw usage_error(fmt::format("{}, and {}", size(matrix), size(rhs)),
                      fmt::format("give right-hand sides of the shape ({0}) or ({0}, k)", matrix.rows));
  }
  if (initial != nullptr && (initial->rows != rhs.rows || initial->cols != rhs.cols)) {
    throw usage_error(fmt::format("{}, and {}", size(rhs), size(*initial)),
                      "give a first guess of the right-hand sides' shape");
  }
  for (const MatrixInfo* input : {&matrix, &rhs, initial}) {
    if (input == nullptr || !is_complex_type(input->type) || is_complex_type(options.type)) continue;
    throw usage_error(input->name + " is complex, and the working type is real", "choose a complex type");
  }
  if (options.mixed && is_single(options.type)) throw usage_error("mixed precision gives a solution in double");
  if (options.block_size < 1 || options.block_size > largest_block) {
    throw usage_error(fmt::format("the block size {} is not from 1 to {}", options.block_size, largest_block));
  }
  if (options.degree < 1 || options.max_iterations.value_or(1) < 1 || !(options.tolerance.value_or(1) > 0)) {
    throw usage_error("the degree, the tolerance and the limit on iterations must be positive");
  }
}

Index check_cg_budget(Index rows, const CgOptions& options, const Resources& worker, Index free_bytes) {
  sparse::fit_vectors({rows}, options, worker, free_bytes);
  return measure<CgVectors>(sparse::VectorShape{rows}, options);
}

CgResult solve_cg(Context& context, const Source& matrix, const Source& rhs, const Source* initial, Sink& x,
                  const CgOptions& options, Pauser* pauser) {
  check_cg(matrix.info(), rhs.info(), initial == nullptr ? nullptr : &initial->info(), options);
  const Index alignment = sparse::row_alignment(options);
  const auto survey = context.stage("load", [&] { return survey_system(context.workers(), matrix, alignment); });
  return CgSolver(context, survey, options, pauser).solve(rhs, initial, x);
}

}  // namespace eigenstream
