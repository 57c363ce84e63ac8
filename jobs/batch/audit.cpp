#include "jobs/batch/audit.hpp"

#include <fmt/core.h>

#include "batch/summary.hpp"
#include "ooc/algebra/accuracy.hpp"
#include "ooc/algebra/algebra.hpp"
#include "ooc/comm/team.hpp"

namespace eigenstream {
namespace {

/// Small items are read together, up to about this much.
constexpr Index audit_step_bytes = mebibyte;

struct ItemTally {
  ItemErrors worst;
  Index marked = 0;  ///< by their status, as failed
  Index wrong = 0;
  Index first_wrong = std::numeric_limits<Index>::max();

  void add(const ItemTally& other) {
    worst = {std::max(worst.residual, other.worst.residual), std::max(worst.orthogonality, other.worst.orthogonality)};
    marked += other.marked;
    wrong += other.wrong;
    first_wrong = std::min(first_wrong, other.first_wrong);
  }
};

bool is_all_nan(AnyConstView column) {
  const Index step = is_complex_type(column.type) ? 2 : 1;
  const auto* parts = reinterpret_cast<const double*>(column.data);
  for (Index i = 0; i < column.rows; ++i) {
    if (!std::isnan(parts[i * step])) return false;
  }
  return true;
}

/// `sources` are the inputs, the results and the statuses.
ItemTally audit_step(const ItemAudit& items, const std::vector<const Source*>& sources, Range range) {
  std::vector<AnyMatrix> blocks;
  for (const Source* source : sources) {
    blocks.emplace_back(source->info().rows, range.size(), make_scalar_type(is_complex_type(items.type), false));
    source->read(0, range.begin, blocks.back().view());
  }
  ItemTally tally;
  std::vector<AnyConstView> columns(blocks.size());
  for (Index k = 0; k < range.size(); ++k) {
    for (std::size_t b = 0; b < blocks.size(); ++b) columns[b] = blocks[b].view().col_range({k, k + 1});
    ItemTally item;
    bool right = false;
    if (*reinterpret_cast<const double*>(columns.back().data) == 0) {
      item.worst = items.measure(columns);
      const double bound = accuracy_bound(items.order, items.type, item.worst.condition);
      right = item.worst.residual <= bound && item.worst.orthogonality <= bound;
    } else {
      item.marked = 1;
      right = std::all_of(columns.begin() + std::ssize(items.inputs), columns.end() - 1, is_all_nan);
    }
    if (!right) std::tie(item.wrong, item.first_wrong) = std::pair(1, range.begin + k);
    tally.add(item);
  }
  return tally;
}

}  // namespace

std::unique_ptr<batch::StackFile> open_result(const Audit& audit, const ResultArray& array, Index count) {
  const std::string path = audit.directory / array.file;
  auto file = open_or_fail_check([&] {
    return std::make_unique<batch::StackFile>(path, ReadOptions{.hints = {.format = Format::npy}},
                                              batch::StackFile::Leading::several);
  });
  if (file->shape() != array.shape || file->info().type != array.element.scalar()) {
    throw Error(ExitCode::check,
                fmt::format("{} is not the {} array of shape {} that its inputs give", path, array.element.name(),
                            format_shape(array.shape)),
                "the result or an input has changed since the run");
  }
  for (Index axes = 0; file->count() != count && axes <= std::ssize(array.shape); ++axes) file->lead_with(axes);
  return file;
}

void require_audit_memory(const Audit& audit, Index bytes) {
  if (bytes <= audit.host_bytes) return;
  throw usage_error(fmt::format("checking one item takes {} of host memory, and the budget leaves {}",
                                format_bytes(bytes), format_bytes(audit.host_bytes)),
                    "raise --host-memory");
}

double smallest_step(ScalarType type) {
  return is_single(type) ? std::numeric_limits<float>::denorm_min() : std::numeric_limits<double>::denorm_min();
}

double relative_error(long double error, long double allowance, long double reference) {
  if (!std::isfinite(error) || !std::isfinite(reference)) return HUGE_VAL;
  return error <= allowance ? 0 : static_cast<double>((error - allowance) / reference);
}

Verdict audit_items(const Audit& audit, const ItemAudit& items) {
  const Index count = items.inputs.front()->info().cols;
  std::vector<const Source*> sources = items.inputs;
  std::vector<std::unique_ptr<batch::StackFile>> results;
  for (const ResultArray& array : items.results) {
    sources.push_back(results.emplace_back(open_result(audit, array, count)).get());
  }
  Index item_bytes = 0;
  for (const Source* source : sources) item_bytes += source->info().rows * (is_complex_type(items.type) ? 16 : 8);
  require_audit_memory(audit, item_bytes + items.work_bytes);
  const int threads = narrow(std::min<Index>(audit.threads, audit.host_bytes / (item_bytes + items.work_bytes)));
  const Index step =
      std::max<Index>(std::min(audit.host_bytes / threads - items.work_bytes, audit_step_bytes) / item_bytes, 1);

  const double bound = accuracy_bound(items.order, items.type, items.largest_condition);
  const Range share = batch::share_of(count, audit.processes.rank(), audit.processes.size());
  ItemTally mine;
  for (const Range round : split(share, 16 * threads * step)) {
    const auto steps = split(round, step);
    FirstFailure failure;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
    for (Index k = 0; k < std::ssize(steps); ++k) {
      failure.guard([&] {
        const ItemTally found = audit_step(items, sources, steps[k]);
#pragma omp critical(item_tally)
        mine.add(found);
      });
    }
    failure.rethrow();
    audit.advance(static_cast<double>(round.size()) / static_cast<double>(share.size()));
  }
  ItemTally all;
  for (const auto& theirs : all_gather(audit.processes, std::vector{mine})) all.add(theirs.front());

  Verdict verdict{{.bound = bound, .residual = all.worst.residual},
                  fmt::format("{} good, {} marked as failed in {}", count - all.marked, all.marked, status_file)};
  if (items.orthogonal) verdict.check.orthogonality = all.worst.orthogonality;
  if (all.wrong > 0) {
    verdict.fault =
        fmt::format("{} of {} items are wrong, and the first is item {}", all.wrong, count, all.first_wrong);
  } else if (all.marked != audit.report.failed_items) {
    verdict.fault = fmt::format("{} marks {} items as failed, and the report counts {}", status_file, all.marked,
                                audit.report.failed_items);
  }
  verdict.check.passed = verdict.fault.empty();
  return verdict;
}

}  // namespace eigenstream
