// What became of a job's items, and the ledger in which a worker keeps count of its own.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "batch/operand.hpp"
#include "ooc/comm/communicator.hpp"

namespace eigenstream::batch {

/// Each dense job or run of frames is one stage of this name.
constexpr const char* stage_name = "batch";

/// The items that worker `rank` of `workers` takes.
Range share_of(Index count, int rank, int workers);

struct Failure {
  Index item = 0;
  Status status = Status::good;
};

struct Summary {
  Index count = 0;
  Index failed = 0;
  std::vector<Failure> first_failures;  ///< up to ten, by ascending item
  Index redone = 0;                     ///< items that mixed precision left to double
  double bound = 0;                     ///< 50·√n·ε
  std::optional<double> residual;       ///< the largest among the good items, if it was measured
  std::optional<double> orthogonality;
};

/// "2 of 1000 items failed: item 7 did not converge; item 9 ..."; empty if none did.
std::string describe_failures(const Summary& summary);

/// One thread at a time enters items, in ascending order.
class Ledger {
 public:
  /// Throws a usage error unless an output in memory has `count` statuses.
  Ledger(Index count, double bound, StatusOutput output = {});

  Index count() const { return own_.count; }

  /// One worker starts from the total of an earlier run.
  void resume(const Summary& earlier);

  /// Writes the items' statuses and counts the failures. Without `statuses`, all are good.
  void enter(Range items, std::span<const Status> statuses = {});
  void add_redone(Index items) { own_.redone += items; }
  void add_errors(std::optional<double> residual, std::optional<double> orthogonality = {});

  /// Collective. Of all that the workers have entered.
  Summary total(Communicator& workers) const;

 private:
  StatusOutput output_;
  Summary own_;
};

}  // namespace eigenstream::batch
