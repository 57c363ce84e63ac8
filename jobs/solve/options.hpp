// From options as text to those of the solvers, the readers and the placement. Each throws a usage error for a bad
// value, and for options that contradict one another.
#pragma once

#include "jobs/solve/choices.hpp"
#include "jobs/solve/given.hpp"
#include "mpi/placement.hpp"
#include "ooc/io/hints.hpp"
#include "solver/sparse/cg.hpp"
#include "solver/svd.hpp"

namespace eigenstream {

constexpr std::string_view setting_names = "device|gpus|device-memory|host-memory|threads|scratch|fp64|transport";

/// `name` is one of setting_names.
void apply_setting(ResourceRequest& request, std::string_view name, std::string_view value);

Hints hints_of(const GivenOptions& given);

/// The narrowest type that holds both.
constexpr ScalarType common_type(ScalarType a, ScalarType b) {
  return make_scalar_type(is_complex_type(a) || is_complex_type(b), is_single(a) && is_single(b));
}

/// `natural`, which is the inputs' own type, in the precision that is asked for. A mixed one ends in double.
ScalarType working_type(const GivenOptions& given, ScalarType natural, bool may_mix = false);

Subset subset_of(const GivenOptions& given);

/// `b` may be null.
EigOptions eig_options(const GivenOptions& given, const Source& a, const Source* b);
SvdOptions svd_options(const GivenOptions& given, ScalarType natural);
batch::Options batch_options(const GivenOptions& given, ScalarType natural, bool may_mix);
CgOptions cg_options(const GivenOptions& given, ScalarType natural);

}  // namespace eigenstream
