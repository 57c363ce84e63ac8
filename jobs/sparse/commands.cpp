#include "jobs/sparse/commands.hpp"

namespace eigenstream {

std::vector<Command> sparse_commands() { return {sparse::sparse_solve_command(), sparse::cg_command()}; }

}  // namespace eigenstream
