#include "solver/load/composed.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "solver/form/data_product.hpp"
#include "solver/load/doubly_centered.hpp"
#include "solver/load/kept.hpp"
#include "solver/state/stages.hpp"

namespace eigenstream {

Composition::Composition(const Source& input, const FormOptions& options, std::vector<Index> kept)
    : input_(&input), options_(options), kept_(std::move(kept)) {
  const MatrixInfo& info = input.info();
  const bool stored = options.recipe == Recipe::stored;
  const auto* genotypes = dynamic_cast<const Genotypes*>(&input);
  if (options.recipe == Recipe::kinship && genotypes == nullptr) {
    throw usage_error(fmt::format("--kinship is made from a PLINK .bed file, which {} is not", info.name),
                      "leave it out, or give --gram rows for other data");
  }
  // A matrix that is not square is left as it is, for the plan to refuse.
  if (genotypes != nullptr && !kept_.empty()) {
    samples_ = std::make_unique<Genotypes>(*genotypes, kept_);
  } else if (!kept_.empty() && (!stored || info.rows == info.cols)) {
    samples_ = std::make_unique<KeptSource>(input, kept_, stored);
  }
  info_ = stored ? samples().info() : FormedMatrix::describe(samples().info(), options);
}

double Composition::survey_seconds(const Machine& machine) const {
  const double entries = static_cast<double>(samples().info().rows) * static_cast<double>(samples().info().cols);
  const double reading = entries / Rates(machine).input / machine.workers;
  if (options_.recipe == Recipe::stored) return options_.center ? reading : 0;
  if (options_.recipe == Recipe::kinship) return reading / 16;
  return options_.center || options_.recipe == Recipe::rbf ? 2 * reading : reading;
}

Composed::Composed(Context& context, const Composition& composition, Triangle triangle, ScalarType working_type)
    : samples_(&composition.samples()) {
  const FormOptions& options = composition.options();
  if (options.recipe == Recipe::stored && !options.center) return;
  own_ = context.stage(stage::survey, [&]() -> std::unique_ptr<Source> {
    if (options.recipe == Recipe::stored)
      return std::make_unique<DoublyCentered>(context.workers(), *samples_, triangle, working_type);
    auto formed = std::make_unique<FormedMatrix>(context.workers(), *samples_, options, working_type);
    if (options.recipe == Recipe::rbf && options.center) center_kernel(context, *formed);
    return formed;
  });
}

}  // namespace eigenstream
