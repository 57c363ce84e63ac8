#include "solver/sparse/storage.hpp"

#include <fmt/core.h>

#include <chrono>

#include "ooc/core/words.hpp"

namespace eigenstream::sparse {
namespace {

/// One long row makes ELL as large as the dense matrix. Padding is refused when it is beyond both of these.
constexpr double most_padding = 8;
constexpr double harmless_entries = 1 << 20;

/// Products are timed until they have taken this long, twice over; the better time counts.
constexpr double seconds_to_time = 2e-3;

/// Stored entries for each of the matrix's, up to which a GPU is faster with padded rows than with the next format.
constexpr double suitable_ell_padding = 1.05;
constexpr double suitable_sell_padding = 1.5;

/// A padded format gives a row one thread, so rows this long need to be many to fill a GPU.
constexpr Index long_row = 32;
constexpr Index rows_to_fill_a_gpu = 1 << 16;

struct Candidate {
  StorageTrial trial;
  bool resident = false;
};

Candidate size_up(const StripMaker& maker, Storage storage, ScalarType type) {
  Communicator& workers = maker.context().workers();
  const auto& lengths = maker.survey().lengths;
  const StripMaker::Cut cut = maker.cut(format_for(storage, lengths), lengths, type);
  const double stored = workers.sum(static_cast<double>(cut.stored));
  StorageTrial trial{storage, static_cast<Index>(workers.sum(static_cast<double>(cut.bytes))),
                     stored / static_cast<double>(std::max<Index>(maker.survey().entries, 1))};
  if (workers.max(cut.fits ? 0 : 1) > 0) {
    trial = {.storage = storage, .padding = 0, .why_not = "its longest rows do not fit the budgets"};
  } else if (storage == Storage::ell && trial.padding > most_padding && stored > harmless_entries) {
    trial.why_not = fmt::format("its padding would make the matrix {:.0f} times as large", trial.padding);
  }
  const bool streamed = maker.streams(cut.bytes);
  return {trial, trial.why_not.empty() && !streamed};
}

double time_product(Context& context, const TiledRows& matrix, const CgVectors& vectors) {
  const auto time = [&](Index count) {
    const auto start = std::chrono::steady_clock::now();
    for (Index k = 0; k < count; ++k) matrix.multiply(vectors.p, vectors.q, {}, &vectors.steps(0, 0).curvature);
    context.scheduler().finish_tasks();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() / static_cast<double>(count);
  };
  time(1);
  const auto count = static_cast<Index>(std::clamp(seconds_to_time / time(1), 2.0, 64.0));
  return context.workers().max(std::min(time(count), time(count)));
}

}  // namespace

Storage suitable_storage(const StripMaker& maker, ScalarType type) {
  const Survey& survey = maker.survey();
  const Index n = std::ssize(survey.diagonal);
  const bool long_rows = survey.entries >= long_row * n;
  Communicator& workers = maker.context().workers();
  const bool on_cpu = workers.max(maker.context().resources().kind == DeviceKind::cpu ? 1 : 0) > 0;
  if (on_cpu || (long_rows && n < rows_to_fill_a_gpu * workers.size())) return Storage::csr;
  // A matrix that is streamed goes at the speed of the link, so only next to no padding pays then.
  const auto suits = [&](Storage storage, double padding) {
    const Candidate candidate = size_up(maker, storage, type);
    return candidate.trial.why_not.empty() &&
           candidate.trial.padding <= (candidate.resident ? padding : suitable_ell_padding);
  };
  if (suits(Storage::ell, suitable_ell_padding)) return Storage::ell;
  if (suits(Storage::sell, suitable_sell_padding)) return Storage::sell;
  return !long_rows && suits(Storage::hyb, suitable_sell_padding) ? Storage::hyb : Storage::csr;
}

std::unique_ptr<TiledRows> choose_storage(StripMaker& maker, const CgVectors& vectors, Storage wanted,
                                          CgResult& result) {
  Context& context = maker.context();
  const ScalarType type = vectors.p.type();
  result.entries = maker.survey().entries;
  const bool comparing = wanted == Storage::compare;
  if (wanted == Storage::automatic) wanted = suitable_storage(maker, type);

  std::vector<Candidate> candidates;
  for (const Storage storage : {Storage::csr, Storage::ell, Storage::sell, Storage::hyb}) {
    if (comparing || wanted == storage) candidates.push_back(size_up(maker, storage, type));
  }
  if (const StorageTrial& first = candidates.front().trial; first.storage != Storage::csr && !first.why_not.empty()) {
    throw usage_error(fmt::format("the format {} does not suit {}: {}", storage_choices.name_of(wanted),
                                  maker.survey().source.info().name, first.why_not),
                      "use --storage auto");
  }

  // If the matrix is streamed in every format, the smallest is the fastest.
  const bool timing = comparing && std::ranges::any_of(candidates, &Candidate::resident);
  if (timing) vectors.p.fill(context, [](Index) { return 1.0; });
  for (auto& [trial, resident] : candidates) {
    if (timing && resident) trial.seconds = time_product(context, TiledRows(maker, trial.storage, type), vectors);
    if (timing && !resident && trial.why_not.empty()) trial.why_not = "it would not stay on the device";
    result.trials.push_back(trial);
  }
  result.storage = std::ranges::min(result.trials, {}, [](const StorageTrial& trial) {
                     return std::tuple(!trial.why_not.empty(), trial.seconds, trial.bytes);
                   }).storage;
  return std::make_unique<TiledRows>(maker, result.storage, type);
}

}  // namespace eigenstream::sparse
