#include "solver/passes/passes.hpp"

#include "solver/methods/spectrum.hpp"
#include "solver/overlap/factor.hpp"
#include "solver/passes/shifts.hpp"
#include "solver/vectors/written_vectors.hpp"

namespace eigenstream {
namespace {

/// Passes take over where the wanted values are this far below the largest. The whole spectrum of a standard problem
/// takes several times as long in passes, so it has to gain more.
constexpr double usual_contrast = 0x1p12;
constexpr double whole_spectrum_contrast = 0x1p20;

/// Of a value, relative to itself, beyond which a standard problem's diagonal is looked at.
constexpr double tolerable_error = 1e-7;

constexpr const char* standing_piece = "passes standing";

/// What the passes are for: the indices of an interval's values, the result, or one plain solve after passes whose
/// vectors were not orthogonal.
enum class Aim : Index { locating, result, plain };

/// How far the passes have come.
struct Standing {
  Aim aim = Aim::result;
  Range wanted;
  Index next = 0;  ///< the first index of the pass under way
  double shift = 0;
  Index scaled = 0;
  Index overlap_is_definite = 1;  ///< until its factorization has failed
  double norm = 0;
  double residual = -1;  ///< negative until it is measured
  double orthogonality = -1;
};

PencilDiagonals diagonals_of(const SolverJob& job) {
  if (job.overlap == nullptr) return PencilDiagonals::read(job.context, job.input, nullptr);
  if (job.overlap->factor) return {read_diagonal(job.context, job.input), job.overlap->factor->diagonal};
  return PencilDiagonals::read(job.context, job.input, &job.overlap->matrix);
}

class Passes {
 public:
  Passes(Series& series, double norm)
      : series_(series),
        job_(series.job),
        b_(job_.overlap != nullptr ? &job_.overlap->matrix : nullptr),
        diagonals_(diagonals_of(job_)),
        shifts_(diagonals_),
        standing_{.norm = norm} {
    series.remember([this](CheckpointStore& store) { save(store); });
  }

  SolverResult run() {
    if (const CheckpointStore* store = series_.holding(standing_piece)) {
      restore(*store);
    } else if (b_ != nullptr && series_.resumes()) {
      // Version 1 of the checkpoint: one pass, not scaled.
      standing_.wanted = requested_indices(job_.problem.n, job_.subset);
      standing_.next = standing_.wanted.begin;
      sum_is_of_standard_form_ = true;
    } else {
      start(requested_indices(job_.problem.n, job_.subset), is_interval() ? Aim::locating : Aim::result);
    }
    if (standing_.aim == Aim::locating) locate();
    while (standing_.aim == Aim::result && !done()) take_pass();
    if (standing_.aim == Aim::plain) return solve_plainly();
    if (writes()) outputs(standing_.wanted.size());
    SolverResult result = gather();
    if (result.check.passed || b_ != nullptr) return result;
    standing_.aim = Aim::plain;
    series_.move_on();
    return solve_plainly();
  }

 private:
  bool is_interval() const { return job_.subset.kind == Subset::Kind::interval; }
  bool writes() const { return series_.options.vectors && standing_.aim != Aim::locating; }
  bool done() const { return standing_.next >= standing_.wanted.end; }
  Range rest() const { return {standing_.next, standing_.wanted.end}; }

  void start(Range wanted, Aim aim) {
    if (aim == Aim::locating && std::isfinite(job_.subset.high) && shifts_.finite_count() > 0)
      wanted.end = shifts_.finite_count();
    standing_ = {.aim = aim, .wanted = wanted, .next = wanted.begin, .norm = standing_.norm};
    passes_.clear();
    values_.clear();
    errors_.clear();
    checksums_.clear();
    sum_ = {};
    // The lowest modes gain at any scaling, and cost the same. A caller who keeps B's factor wants it used.
    const bool lowest_modes = b_ != nullptr && !job_.overlap->kept && shifts_.has_positive_diagonal() &&
                              2 * wanted.end <= shifts_.finite_count();
    const bool shifted = !wanted.empty() && (lowest_modes || shifts_.is_graded(wanted, usual_contrast));
    aim_at(shifted ? shifts_.first(wanted) : 0);
  }

  void aim_at(double shift) {
    standing_.shift = shift;
    standing_.scaled = shift > 0 || diagonals_.uneven_overlap() ? 1 : 0;
    sum_is_of_standard_form_ = false;
    series_.move_on(writes() ? standing_.next - standing_.wanted.begin : 0);
  }

  /// An interval has to be counted before its first vector is written, unless one pass finds all of it.
  void locate() {
    if (standing_.shift == 0 && passes_.empty()) {
      standing_.aim = Aim::result;
      return;
    }
    while (!done() && (values_.empty() || values_.back() <= job_.subset.high)) take_pass();
    const auto after = [&](double limit) { return std::ranges::upper_bound(values_, limit) - values_.begin(); };
    const Range found{after(job_.subset.low), after(job_.subset.high)};
    if (series_.options.vectors && !found.empty()) return start(found, Aim::result);
    for (auto* list : {&values_, &errors_}) *list = {list->begin() + found.begin, list->begin() + found.end};
    for (Pass& pass : passes_) pass.end = std::clamp(pass.end, found.begin, found.end) - found.begin;
    standing_.aim = Aim::result;
    standing_.wanted = found;
    standing_.next = found.end;
  }

  void take_pass() {
    const double shift = standing_.shift;
    try {
      shift > 0 ? take_shifted_pass() : take_plain_pass();
    } catch (const NotDefinite&) {
      if (shift > 0) return aim_at(shifts_.retry(rest(), shift, standing_.overlap_is_definite != 0));
      // A singular B still has lowest modes.
      const bool all = standing_.wanted.end == job_.problem.n && !(is_interval() && std::isfinite(job_.subset.high));
      if (all || standing_.overlap_is_definite == 0 || standing_.wanted.end > shifts_.finite_count()) throw;
      if (is_interval() && passes_.empty() && standing_.wanted.end == job_.problem.n) standing_.aim = Aim::locating;
      standing_.overlap_is_definite = 0;
      aim_at(shifts_.first(rest()));
      if (standing_.aim == Aim::locating && passes_.empty()) locate();
    }
  }

  Series::Part part_for(const Source& matrix, Overlap* overlap, std::span<const double> scaling) {
    return {.matrix = matrix,
            .overlap = overlap,
            .subset = {.kind = Subset::Kind::index, .indices = rest()},
            .vectors = writes(),
            .open_outputs = [this](Index /*count*/) { return outputs(standing_.wanted.size()); },
            .frame = {.overlap = b_,
                      .scaling = scaling,
                      .origin = standing_.wanted.begin,
                      .sum = &sum_,
                      .saved_sum_is_of_standard_form = sum_is_of_standard_form_}};
  }

  void take_plain_pass() {
    const auto scaling = standing_.scaled != 0 ? diagonals_.scaling(0) : std::vector<double>{};
    std::optional<ScaledSource> a;
    std::optional<ScaledSource> b;
    if (!scaling.empty()) {
      a.emplace(job_.input.info(), scaling, &job_.input);
      b.emplace(b_->info(), scaling, b_);
    }
    std::optional<Overlap> overlap;
    if (b_ != nullptr) overlap.emplace(b ? *b : *b_, job_.overlap->factor);
    Series::Part part = part_for(a ? *a : job_.input, overlap ? &*overlap : nullptr, scaling);
    const bool whole_interval = is_interval() && standing_.aim == Aim::result && rest() == Range{0, job_.problem.n};
    if (whole_interval) {
      part.subset = job_.subset;
      part.open_outputs = [this](Index count) { return outputs(count); };
      part.frame.origin.reset();
    }
    SolverResult result = series_.solve(part);
    if (overlap) {
      overlap->factor->diagonal = diagonals_.b;
      job_.overlap->factor = overlap->factor;
    }
    if (whole_interval) standing_.wanted = result.indices;
    standing_.norm = result.norm;
    add(result, b_ != nullptr ? result.passes.front() : Pass{.matrix_norm = result.norm, .overlap_norm = 1});
  }

  /// The smallest values −μ of (−u·B, A + σ·B) are in the order of the smallest λ = u/μ − σ. With a power of
  /// two near σ for u, both scaled matrices have entries near 1, however small or large the values are.
  void take_shifted_pass() {
    const double shift = standing_.shift;
    const double unit = std::ldexp(1.0, std::ilogb(shift));
    const auto scaling = diagonals_.scaling(shift);
    const ScaledSource shifted(job_.input.info(), scaling, &job_.input, shift, b_);
    const ScaledSource negated((b_ != nullptr ? *b_ : job_.input).info(), scaling, nullptr, -unit, b_);
    Overlap overlap{shifted};
    Series::Part part = part_for(negated, &overlap, scaling);
    part.frame.inverted = unit;
    std::optional<double> following;
    bool indefinite = false;
    part.review = [&](SolverResult& result) {
      std::vector<double> reciprocals = result.values;
      for (double& value : reciprocals) value = -value;
      indefinite = result.highest > result.check.bound * result.norm;
      const Index kept = indefinite ? 0 : values_within_reach(reciprocals, result.norm);
      if (kept < std::ssize(reciprocals) && reciprocals[kept] > std::sqrt(epsilon_of(job_.problem.type)) * result.norm)
        following = unit / reciprocals[kept] - shift;
      result.values.resize(kept);
      result.indices.end = result.indices.begin + kept;
      return kept > 0;
    };
    SolverResult result = series_.solve(part);
    if (indefinite) {
      // Its own factorization says where.
      standing_.overlap_is_definite = 0;
      return aim_at(0);
    }
    Pass pass = result.passes.front();
    std::swap(pass.matrix_norm, pass.overlap_norm);
    pass.overlap_norm /= unit;
    for (std::size_t j = 0; j < result.values.size(); ++j) {
      const double size = -unit / result.values[j];
      result.errors[j] = (result.errors[j] / -result.values[j] + epsilon_of(job_.problem.type) * pass.condition) * size;
      result.values[j] = rounded_to(job_.problem.type, size - shift);
      standing_.norm = std::max(standing_.norm, std::fabs(result.values[j]));
    }
    add(result, pass);
    if (done()) return;
    if (writes() && job_.checkpoints != nullptr) {
      const auto added = checksum_vectors(job_, outputs_, result.indices - standing_.wanted.begin);
      checksums_.insert(checksums_.end(), added.begin(), added.end());
    }
    aim_at(shifts_.next(rest(), shift, following, standing_.overlap_is_definite != 0));
  }

  void add(const SolverResult& result, Pass pass) {
    values_.insert(values_.end(), result.values.begin(), result.values.end());
    errors_.insert(errors_.end(), result.errors.begin(), result.errors.end());
    pass.end = std::ssize(values_);
    pass.shift = standing_.shift;
    pass.scaled = standing_.scaled;
    passes_.push_back(pass);
    standing_.next = result.indices.end;
    if (result.check.residual) note_error(standing_.residual, *result.check.residual);
    if (result.check.orthogonality) note_error(standing_.orthogonality, *result.check.orthogonality);
    method_ = result.method;
    if (!result.iteration) return;
    iteration_ = result.iteration;
    iteration_check_ = result.check;
  }

  const VectorOutputs& outputs(Index count) {
    if (outputs_.empty()) outputs_ = job_.open_outputs(count);
    return outputs_;
  }

  SolverResult gather() const {
    SolverResult result{.values = values_, .indices = standing_.wanted, .norm = standing_.norm, .method = method_};
    result.errors = errors_;
    result.passes = passes_;
    const auto largest = [](const std::vector<double>& diagonal) {
      return std::max(std::ranges::max(diagonal), -std::ranges::min(diagonal));
    };
    const bool as_given = passes_.back().scaled == 0;
    result.matrix_norm = b_ == nullptr ? result.norm : as_given ? passes_.back().matrix_norm : largest(diagonals_.a);
    result.overlap_norm = as_given ? passes_.back().overlap_norm : largest(diagonals_.b);

    CheckResult& check = result.check;
    check.bound = accuracy_bound(job_.problem.n, job_.problem.type, b_ != nullptr ? result.condition() : 1);
    if (iteration_)
      check = {.bound = std::max(check.bound, iteration_check_.bound),
               .cause = iteration_check_.cause,
               .fix = iteration_check_.fix};
    result.iteration = iteration_;
    if (standing_.residual >= 0) check.residual = standing_.residual;
    if (standing_.orthogonality >= 0) check.orthogonality = standing_.orthogonality;
    check.passed = check.cause.empty() && standing_.residual <= check.bound && standing_.orthogonality <= check.bound;
    return result;
  }

  /// The passes' values are kept if nothing was wrong with them.
  SolverResult solve_plainly() {
    series_.log("the passes' vectors are not orthogonal enough, so all are computed again in one");
    SolverResult result = series_.solve({.matrix = job_.input,
                                         .subset = {.kind = Subset::Kind::index, .indices = standing_.wanted},
                                         .vectors = writes(),
                                         .open_outputs = [this](Index count) { return outputs(count); }});
    if (standing_.residual <= result.check.bound) result.values = values_;
    return result;
  }

  void save(CheckpointStore& store) const {
    const auto put = [&](const char* name, auto entries) {
      store.put(name, std::as_bytes(std::span(entries)), CheckpointStore::Lifetime::passing);
    };
    put(standing_piece, std::array{standing_});
    put("passes", passes_);
    put("passes values", values_);
    put("passes errors", errors_);
    put("passes checksums", checksums_);
    put("passes sum", sum_.bytes());
  }

  void restore(const CheckpointStore& store) {
    store.read(standing_piece, std::as_writable_bytes(std::span(&standing_, 1)));
    passes_ = store.read_vector<Pass>("passes");
    values_ = store.read_vector<double>("passes values");
    errors_ = store.read_vector<double>("passes errors");
    checksums_ = store.read_vector<std::uint64_t>("passes checksums");
    sum_ = AnyMatrix(store.size("passes sum") > 0 ? job_.problem.n : 0, probe_count, job_.problem.type);
    store.read("passes sum", sum_.bytes());
    if (checksums_.empty() || standing_.aim == Aim::plain) return;
    if (checksum_vectors(job_, outputs(standing_.wanted.size()), {0, std::ssize(checksums_)}) == checksums_) return;
    series_.log(lost_vectors_warning);
    start(standing_.wanted, Aim::result);
  }

  Series& series_;
  const SolverJob& job_;
  const Source* b_;
  PencilDiagonals diagonals_;
  Shifts shifts_;
  VectorOutputs outputs_;
  Method method_ = Method::direct;
  std::optional<IterationRecord> iteration_;  ///< of a first pass that iterated
  CheckResult iteration_check_;
  bool sum_is_of_standard_form_ = false;

  // What a checkpoint holds.
  Standing standing_;
  std::vector<Pass> passes_;
  std::vector<double> values_;
  std::vector<double> errors_;
  std::vector<std::uint64_t> checksums_;
  AnyMatrix sum_;
};

}  // namespace

bool needs_passes(const SolverJob& job, const SolverResult& plain) {
  const Index n = job.problem.n;
  const bool interval = job.subset.kind == Subset::Kind::interval;
  // No shift helps beside large negative values.
  if (!plain.check.passed || plain.lowest < -plain.norm / usual_contrast) return false;
  const double error = std::max(rounding_error(n, job.problem.type), plain.check.residual.value_or(0)) * plain.norm;
  if (error <= tolerable_error * (interval ? job.subset.low : plain.values.front())) return false;
  const Range wanted = requested_indices(n, job.subset);
  return Shifts(diagonals_of(job)).is_graded(wanted, wanted.end < n ? usual_contrast : whole_spectrum_contrast);
}

bool resumes_passes(const Series& series) { return series.holding(standing_piece) != nullptr; }

SolverResult solve_in_passes(Series& series, double norm) { return Passes(series, norm).run(); }

}  // namespace eigenstream
