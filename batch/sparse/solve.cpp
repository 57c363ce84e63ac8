// A worker's systems go in rounds: chunks stream through the device, and KLU then takes the rejected.
#include "batch/sparse/solve.hpp"

#include <fmt/core.h>

#include <utility>

#include "batch/port.hpp"
#include "batch/sparse/device_schedule.hpp"
#include "batch/sparse/pivoting.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/core/error.hpp"

namespace eigenstream {
namespace {

using batch::Status;

/// On a GPU a chunk of large systems is two waves of blocks, and a thousand are enough chunks for copies to overlap.
constexpr Index gpu_chunk_bytes = 64 * mebibyte;
constexpr Index cpu_chunk_bytes = 8 * mebibyte;
constexpr Index gpu_teams = 256;
constexpr Index longest_round = 1 << 16;

struct SparseBuffers {
  SparseBuffers(Layout& layout, const SparseAnalysis& analysis, const SparsePlan& plan, ScalarType type, bool mixed)
      : errors(layout.take<double>(plan.round, 1)),
        work(layout.take(round_up(analysis.schedule().slot_count(), 32), plan.teams,
                         make_scalar_type(is_complex_type(type), mixed || is_single(type)))) {}

  View<double> errors;
  AnyView work;
};

/// Of the values, the right-hand sides and the solutions.
using SparsePorts = std::array<batch::Port, 3>;

SparsePorts sparse_ports(batch::StackShape values, batch::StackShape rhs, ScalarType type) {
  return {{{"the stack of values", values, type},
           {"the stack of right-hand sides", rhs, type},
           {"the solution", rhs, type, true}}};
}

ScalarType sparse_type(ScalarType values, ScalarType rhs, const batch::Options& options) {
  const ScalarType chosen = options.type.value_or(is_single(rhs) ? values : rhs);
  return make_scalar_type(is_complex_type(values) || is_complex_type(rhs) || is_complex_type(chosen),
                          is_single(chosen) && !options.mixed);
}

class SparseRun {
 public:
  SparseRun(Context& context, const SparseAnalysis& analysis, const batch::Input& values, const batch::Input& rhs,
            const batch::SolveOutputs& outputs, const batch::Options& options)
      : context_(context),
        analysis_(analysis),
        type_(sparse_type(values.view.type, rhs.view.type, options)),
        single_values_(is_single(values.view.type)),
        ports_(sparse_ports(values.view.shape, rhs.view.shape, type_)),
        share_(batch::share_of(values.view.shape.count, context.workers().rank(), context.workers().size())),
        ledger_(values.view.shape.count, accuracy_bound(analysis.order(), type_), outputs.status) {
    const MatrixInfo array{
        .name = "the array", .rows = values.view.shape.item_entries(), .cols = values.view.shape.count};
    check_value_count(values.file != nullptr ? values.file->info() : array, analysis.value_count());
    check_right_sides(rhs.view.shape, analysis.order(), array.cols);
    ports_[0].input = values;
    ports_[1].input = rhs;
    ports_[2].output = outputs.x;
    for (batch::Port& port : ports_) choose_route(context, port, batch::Takes::dense_rows);
    plan_ = plan_sparse(analysis, {share_.size(), analysis.order(), rhs.view.shape.cols}, type_, options.mixed,
                        context.resources(), context.scheduler().cache_bytes());
    if (!plan_.on_device || share_.empty()) return;
    schedule_.emplace(context, analysis.schedule()).upload(context);
    buffers_.emplace(context, analysis, plan_, type_, options.mixed);
  }

  /// Collective.
  batch::Summary solve(batch::Legs* legs) {
    const Index chunk = plan_.on_device ? plan_.chunk : context_.resources().threads;
    run_items(context_.workers(), legs, ledger_, chunk, [&](Range items, double weight) {
      for (const Range round : split(items, plan_.round)) solve_round(round, weight);
    });
    return ledger_.total(context_.workers());
  }

 private:
  void solve_round(Range round, double weight) {
    std::vector<sparse::Verdict> verdicts(round.size());
    std::vector<Index> rejected;
    const Matrix<double> errors = plan_.on_device ? replay(round, weight) : Matrix<double>();
    const double bound = accuracy_bound(analysis_.order(), type_);
    for (Index k = 0; k < round.size(); ++k) {
      if (plan_.on_device && errors(k, 0) <= bound) {
        verdicts[k].error = errors(k, 0);
      } else {
        rejected.push_back(k);
      }
    }
    redo(round.begin, rejected, verdicts);
    std::vector<Status> statuses(round.size());
    std::ranges::transform(verdicts, statuses.begin(), &sparse::Verdict::status);
    ledger_.enter(round, statuses);
    ledger_.add_errors(std::ranges::max(verdicts, {}, &sparse::Verdict::error).error);
    ledger_.add_redone(std::ssize(rejected));
  }

  Matrix<double> replay(Range round, double weight) {
    // With nothing to copy, chunks would only leave a card part empty at the end of each.
    const bool at_once = context_.resources().kind == DeviceKind::cuda && batch::tile_bytes(ports_, 1) == 0;
    TileStream stream(context_);
    for (const Range items : split(round, at_once ? round.size() : plan_.chunk)) {
      const auto kernel = [&](Queue& queue, std::span<const batch::StackView> operands, std::byte* /*record*/) {
        schedule_->replay(
            queue, {batch::columns_of(operands[0]), batch::columns_of(operands[1]), batch::columns_of(operands[2]),
                    &buffers_->errors(items.begin - round.begin, 0), buffers_->work, single_values_});
      };
      run_chunk(stream, ports_, items, kernel, weight * static_cast<double>(items.size()));
    }
    Matrix<double> errors(round.size(), 1);
    context_.get(buffers_->errors.corner(round.size(), 1), errors.view());
    stream.finish();
    return errors;
  }

  static bool is_on_device(const batch::Port& port) {
    return port.route == batch::Route::in_place && port.given().place == batch::Place::device;
  }

  void read_system(const batch::Port& port, Index item, AnyView column) const {
    if (!is_on_device(port)) return gather_part(port.input, 0, item, column);
    std::vector<std::byte> memory(port.shape.item_entries() * size_of(type_));
    const AnyView unconverted(memory.data(), column.rows, 1, column.rows, type_);
    context_.get(batch::columns_of(port.given().items({item, item + 1})), unconverted);
    convert(unconverted, column);
  }

  void write_solution(Index item, AnyConstView column) const {
    const batch::Port& port = ports_.back();
    if (port.output.file != nullptr && plan_.on_device) port.output.file->retract(item);
    if (!is_on_device(port)) return scatter(column, 0, item, port.output);
    context_.put(column, batch::columns_of(port.given().items({item, item + 1})));
  }

  /// `rejected` counts from the item `first`, as `verdicts` does.
  void redo(Index first, std::span<const Index> rejected, std::vector<sparse::Verdict>& verdicts) {
    const Index value_count = analysis_.value_count();
    const Index sides = ports_[1].shape.item_entries();
    const ScalarType wide = make_scalar_type(is_complex_type(type_), false);
    const Resources& resources = context_.resources();
    const Index solving = analysis_.footprint().solving_bytes(is_complex_type(type_), sides / analysis_.order());
    const Index room = analysis_.footprint().room(resources.host_bytes) - analysis_.schedule().program_bytes();
    const int threads = narrow(std::clamp<Index>(room / solving, 1, resources.threads));
    // Larger groups even out the threads' work, where there is room for the systems that wait.
    const Index item_bytes = (value_count + 2 * sides) * size_of(wide);
    const Index group = std::clamp<Index>(std::min(room - threads * solving, resources.host_bytes / 8) / item_bytes,
                                          threads, Index{16} * threads);
    for (const Range part : split({0, std::ssize(rejected)}, group)) {
      std::vector<std::byte> memory(footprint(value_count, part.size(), size_of(wide)) +
                                    2 * footprint(sides, part.size(), size_of(wide)));
      context_.count_host_bytes(std::ssize(memory));
      Layout layout(memory);
      const AnyView values = layout.take(value_count, part.size(), wide);
      const AnyView rhs = layout.take(sides, part.size(), wide);
      const AnyView x = layout.take(sides, part.size(), type_);
      const auto column = [](AnyView view, Index k) { return view.col_range({k, k + 1}); };
      for (Index k = 0; k < part.size(); ++k) {
        read_system(ports_[0], first + rejected[part.begin + k], column(values, k));
        read_system(ports_[1], first + rejected[part.begin + k], column(rhs, k));
      }
      FirstFailure failure;
#pragma omp parallel for schedule(dynamic) num_threads(threads)
      for (Index k = 0; k < part.size(); ++k) {
        failure.guard([&] {
          verdicts[rejected[part.begin + k]] = analysis_.pivoting().solve(
              analysis_.schedule(), {column(values, k), column(rhs, k), column(x, k), single_values_});
        });
      }
      failure.rethrow();
      for (Index k = 0; k < part.size(); ++k) {
        if (verdicts[rejected[part.begin + k]].status != Status::good) fill_with_nan(column(x, k));
        write_solution(first + rejected[part.begin + k], column(x, k));
      }
    }
  }

  static void fill_with_nan(AnyView column) {
    constexpr double nan = std::numeric_limits<double>::quiet_NaN();
    dispatch(column.type, [&]<Scalar T>() { std::fill_n(column.as<T>().data, column.rows, make_scalar<T>(nan, nan)); });
  }

  Context& context_;
  const SparseAnalysis& analysis_;
  ScalarType type_;
  /// Rounding has then moved a singular system as far from singular as single precision's ε, in any working type.
  bool single_values_;
  SparsePorts ports_;
  Range share_;
  batch::Ledger ledger_;
  SparsePlan plan_;
  std::optional<Allocated<sparse::DeviceSchedule>> schedule_;
  std::optional<Allocated<SparseBuffers>> buffers_;  ///< last, since its end waits for the work that uses the others
};

}  // namespace

SparsePlan plan_sparse(const SparseAnalysis& analysis, batch::StackShape rhs, ScalarType type, bool mixed,
                       const Resources& worker, Index free_bytes) {
  const bool gpu = worker.kind == DeviceKind::cuda;
  const Index count = std::clamp<Index>(rhs.count, 1, longest_round);
  const Index system_bytes = (analysis.value_count() + 2 * rhs.item_entries()) * size_of(type);
  const Index most_teams = gpu ? gpu_teams : worker.threads;
  const Index wanted = std::max((gpu ? gpu_chunk_bytes : cpu_chunk_bytes) / system_bytes, most_teams);
  const SparsePorts ports = sparse_ports({count, analysis.value_count(), 1}, rhs, type);
  if (analysis.schedule().has_programs()) {
    for (Index chunk = ceil_div(count, ceil_div(count, wanted)); chunk > 0; chunk = chunk * 3 / 4) {
      SparsePlan plan{true, chunk, std::min(chunk, most_teams), std::min(count, 256 * chunk)};
      const Index kept =
          measure<sparse::DeviceSchedule>(analysis.schedule()) + measure<SparseBuffers>(analysis, plan, type, mixed);
      const Index tiles = batch::tile_bytes(ports, chunk);
      const Index overlapped = kept + std::min(ceil_div(count, chunk), tiles_in_flight) * tiles;
      plan.device_bytes = std::min(overlapped, free_bytes);
      // Only the smallest chunks may do without the room to overlap their copies.
      if ((chunk == 1 ? kept + tiles : overlapped) <= free_bytes) return plan;
    }
  }
  return {.round = count};
}

void check_right_sides(batch::StackShape rhs, Index order, Index count) {
  if (rhs.count == count && rhs.rows == order && rhs.cols > 0) return;
  throw usage_error(fmt::format("there are {} systems of order {}, but {} right-hand sides of {} x {}", count, order,
                                rhs.count, rhs.rows, rhs.cols),
                    fmt::format("give an array of the shape ({0}, {1}) or ({0}, {1}, k)", count, order));
}

batch::Summary solve_sparse(Context& context, const SparseAnalysis& analysis, const batch::Input& values,
                            const batch::Input& rhs, const batch::SolveOutputs& outputs, const batch::Options& options,
                            batch::Legs* legs) {
  return SparseRun(context, analysis, values, rhs, outputs, options).solve(legs);
}

}  // namespace eigenstream
