#include "jobs/solve/options.hpp"

#include <fmt/core.h>

#include "ooc/core/words.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {
namespace {

std::vector<Index> parse_shape(std::string_view text) {
  std::vector<Index> shape = parse_dimensions(text);
  if (shape.empty()) throw usage_error(quote(text) + " is not a shape", "write it like 5000x5000");
  return shape;
}

Element parse_dtype(std::string_view text) {
  if (const auto element = parse_element(text)) return *element;
  throw usage_error(quote(text) + " is not a type that is read",
                    "name it as NumPy does: float32, float64, complex128, int16, or '>f8' for big-endian");
}

IterationLimits limits_of(const GivenOptions& given) {
  return {given.parsed("tolerance", parse_positive), given.whole("max-iterations")};
}

bool is_mixed(const GivenOptions& given) {
  return given.choice("precision", mixed_precision_choices) == Precision::mixed;
}

}  // namespace

void apply_setting(ResourceRequest& request, std::string_view name, std::string_view value) {
  if (name == "device") request.device = device_choices.parse(value);
  if (name == "gpus") request.gpus = parse_ids(value);
  if (name == "device-memory") request.device_bytes = parse_size(value);
  if (name == "host-memory") request.host_bytes = parse_size(value);
  if (name == "threads") request.threads = narrow(parse_whole(value, 1));
  if (name == "scratch") request.scratch = std::filesystem::absolute(value);
  if (name == "fp64") request.emulated_fp64 = emulation_choices.parse(value);
  if (name == "transport") request.transport = transport_choices.parse(value);
}

Hints hints_of(const GivenOptions& given) {
  Hints hints{.format = given.choice("input-format", format_choices),
              .flatten = given.flag("flatten"),
              .count_last = given.choice("count-axis", count_last_choices),
              .snapshot_axis = given.parsed("snapshot-axis", parse_integer),
              .variable = std::string(given.word("variable", "")),
              .shape = given.parsed("shape", parse_shape).value_or(std::vector<Index>{}),
              .element = given.parsed("dtype", parse_dtype),
              .order = given.choice("order", order_choices),
              .offset = given.whole("offset", 0),
              .packed = given.choice("packed", triangle_choices<Part>).value_or(Part::whole),
              .delimiter = given.choice("delimiter", delimiter_choices),
              .decimal_point = given.choice("decimal", decimal_choices),
              .header_lines = given.whole("header-lines", 0),
              .label_columns = given.whole("label-columns", 0)};
  if (hints.flatten && hints.snapshot_axis) {
    throw usage_error(
        fmt::format("{} and {} exclude one another", given.spelled("flatten"), given.spelled("snapshot-axis")),
        "keep one");
  }
  return hints;
}

ScalarType working_type(const GivenOptions& given, ScalarType natural, bool may_mix) {
  const auto precision = given.choice("precision", may_mix ? mixed_precision_choices : precision_choices);
  return precision ? make_scalar_type(is_complex_type(natural), precision == Precision::single) : natural;
}

Subset subset_of(const GivenOptions& given) {
  using enum Subset::Kind;
  std::vector<Subset> subsets;
  if (const auto count = given.whole("smallest")) subsets.push_back({.kind = smallest, .count = *count});
  if (const auto count = given.whole("largest")) subsets.push_back({.kind = largest, .count = *count});
  if (const auto range = given.parsed("index", parse_range)) subsets.push_back({.kind = index, .indices = *range});
  if (const auto ends = given.parsed("interval", parse_interval))
    subsets.push_back({.kind = interval, .low = ends->first, .high = ends->second});
  if (subsets.size() > 1) {
    throw usage_error("--smallest, --largest, --index and --interval exclude one another", "keep one");
  }
  return subsets.empty() ? Subset{} : subsets.front();
}

EigOptions eig_options(const GivenOptions& given, const Source& a, const Source* b) {
  return {.type = working_type(given, common_type(a.info().type, (b != nullptr ? *b : a).info().type)),
          .vectors = !given.flag("values-only"),
          .subset = subset_of(given),
          .triangle = given.choice("triangle", triangle_choices<Triangle>).value_or(Triangle::both),
          .method = given.choice("method", method_choices).value_or(Method::automatic),
          .verify = given.choice("verify", verify_choices<Verify>).value_or(Verify::probe),
          .limits = limits_of(given),
          .overlap_threshold = given.parsed("overlap-threshold", parse_positive)};
}

SvdOptions svd_options(const GivenOptions& given, ScalarType natural) {
  const auto wants = [&](std::string_view side) {
    const std::string_view sides = given.word("vectors", "both");
    return !given.flag("values-only") && (sides == "both" || sides == side);
  };
  return {.type = working_type(given, natural),
          .left = wants("left"),
          .right = wants("right"),
          .largest = given.whole("largest"),
          .method = given.choice("method", method_choices).value_or(Method::automatic),
          .verify = given.choice("verify", verify_choices<Verify>).value_or(Verify::probe),
          .limits = limits_of(given)};
}

batch::Options batch_options(const GivenOptions& given, ScalarType natural, bool may_mix) {
  return {.type = working_type(given, natural, may_mix),
          .vectors = !given.flag("values-only"),
          .triangle = given.choice("triangle", triangle_choices<Part>).value_or(Part::whole),
          .mixed = is_mixed(given),
          .verify = given.choice("verify", verify_choices<batch::Verify>).value_or(batch::Verify::probe),
          .method = given.choice("method", batch_method_choices).value_or(batch::Method::automatic),
          .full_matrices = given.flag("full-matrices")};
}

CgOptions cg_options(const GivenOptions& given, ScalarType natural) {
  const CgOptions usual;
  const IterationLimits limits = limits_of(given);
  const CgOptions options{
      .type = working_type(given, natural, true),
      .mixed = is_mixed(given),
      .storage = given.choice("storage", storage_choices).value_or(usual.storage),
      .preconditioner = given.choice("preconditioner", preconditioner_choices).value_or(usual.preconditioner),
      .block_size = given.whole("block-size").value_or(usual.block_size),
      .degree = given.whole("degree").value_or(usual.degree),
      .tolerance = limits.tolerance,
      .max_iterations = limits.max_iterations};
  using enum Preconditioner;
  for (const auto& [option, owner] : {std::pair{"block-size", block_jacobi}, {"degree", chebyshev}}) {
    if (!given.has(option) || options.preconditioner == owner) continue;
    throw usage_error(given.spelled(option) + " belongs to another preconditioner",
                      fmt::format("add {} {}", given.spelled("preconditioner"), preconditioner_choices.name_of(owner)));
  }
  return options;
}

}  // namespace eigenstream
