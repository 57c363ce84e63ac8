// What the commands for sparse systems have in common.
#pragma once

#include "jobs/command/commands.hpp"
#include "jobs/command/problem.hpp"

namespace eigenstream::sparse {

constexpr const char* solution_name = "x.npy";

constexpr Option precision_option{
    Group::accuracy, "precision", Option::Kind::choice, mixed_precision_choices.names(),
    "The working precision; mixed works in single toward a result in double (default: the inputs'; double for text)"};
constexpr Option verify_option = check_option("Makes no difference here: every true residual is computed");

}  // namespace eigenstream::sparse
