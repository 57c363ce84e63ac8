// What the environment says of the launcher that started this process, read before MPI may be started.
#pragma once

#include <optional>

namespace eigenstream {

struct Launch {
  int ranks = 1;      ///< at least this many
  bool exact = true;  ///< PMIx and Cray's launchers need not give the number, which MPI alone then knows

  bool may_have_others() const { return ranks > 1 || !exact; }
};

/// Empty without a launcher that MPI_Init could talk to, as under a plain srun. Throws a usage error for an
/// EIGENSTREAM_MPI that is neither 0 nor 1.
std::optional<Launch> find_launch();

/// A process among those that its launcher started on this node.
struct NodePlace {
  int rank = 0;
  int count = 0;  ///< 0 if the launcher does not say
};

NodePlace find_node_place();

}  // namespace eigenstream
