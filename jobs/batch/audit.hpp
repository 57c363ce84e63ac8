// How the verify command checks the result of a batch command or of cg: on the host, in double precision or beyond,
// with none of the solvers' code.
#pragma once

#include "batch/check/product_check.hpp"
#include "batch/stack_file.hpp"
#include "jobs/command/problem.hpp"
#include "jobs/report/report.hpp"
#include "ooc/io/export/export.hpp"

namespace eigenstream {

constexpr const char* status_file = "status.npy";
constexpr Element status_element{'i', 1};

/// A stored result, and what this process may use to check it.
struct Audit {
  std::filesystem::path directory;
  const StoredReport& report;
  Communicator& processes;
  Index host_bytes;
  int threads;
  std::function<void(double fraction)> advance;  ///< by so much of this process's work
};

struct Verdict {
  CheckResult check;
  std::string extent;  ///< what was checked, as in "998 good items"
  std::string fault;   ///< where it failed
};

class AuditedProblem : public Problem {
 public:
  /// Collective.
  virtual Verdict verify(const Audit& audit) const = 0;
};

/// A result file that `open` refuses has failed the check.
template <class Open>
auto open_or_fail_check(const Open& open) {
  try {
    return open();
  } catch (const Error& error) {
    throw Error(error.code() == ExitCode::usage ? ExitCode::check : error.code(), error.what());
  }
}

/// The array's `count` items. Throws an error of the check unless the file is whole and has its shape and type.
std::unique_ptr<batch::StackFile> open_result(const Audit& audit, const ResultArray& array, Index count);

/// Throws a usage error unless that much fits the budget.
void require_audit_memory(const Audit& audit, Index bytes);

using batch::lengthened, batch::LongScalar, batch::squared_size;

/// What rounding a result to this type may lose where it is subnormal.
double smallest_step(ScalarType type);

/// error / reference, where an error within `allowance` counts as none and NaN as infinite.
double relative_error(long double error, long double allowance, long double reference);

struct ItemErrors {
  double residual = 0;
  double orthogonality = 0;
  double condition = 1;  ///< of an overlap matrix, with which the bound grows
};

struct ItemAudit {
  std::vector<const Source*> inputs;  ///< with a column for each item
  std::vector<ResultArray> results;   ///< the statuses come last
  ScalarType type;                    ///< the working one
  Index order;                        ///< the n of the bound
  bool orthogonal = false;            ///< whether `measure` finds an orthogonality
  Index work_bytes = 0;               ///< what it takes for an item

  /// It gets a good item's inputs and results in turn, each as one column in double precision, complex if `type` is.
  std::function<ItemErrors(std::span<const AnyConstView>)> measure;
  double largest_condition = 1;  ///< that an item may have
};

/// Collective. Measures each item whose status is good. The others must be NaN, and as many as the report says.
Verdict audit_items(const Audit& audit, const ItemAudit& items);

}  // namespace eigenstream
