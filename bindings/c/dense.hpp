// The large dense problems on a session's workers, from any sources to any sinks.
#pragma once

#include "bindings/c/session.hpp"
#include "bindings/c/settings.hpp"
#include "solver/svd.hpp"

namespace eigenstream::library {

struct Eigenproblem {
  const Source& a;
  const Source* b = nullptr;
  EigOptions options;
  std::string factor_name;  ///< what b's factor is kept under; empty if it is not to be
  bool writes_files = false;
};

Method method_in(const JobOptions& given);

/// Collective. The second pass of verify=full, over what has been written.
void check_in_full(Session& session, const std::function<CheckResult(Context&)>& verify);

/// Called by every worker, with all the workers.
using OpenEigenvectors = std::function<Sink&(Communicator& workers, Index count)>;

/// Collective. Both throw unless the result has passed its check.
SolverResult run_eig(Session& session, Eigenproblem problem, const OpenEigenvectors& open_vectors);
SolverResult run_svd(Session& session, const Source& a, SvdOptions options, bool writes_files,
                     const std::function<SvdSinks(Index count)>& open_vectors);

}  // namespace eigenstream::library
