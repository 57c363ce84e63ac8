#include "bindings/c/call.hpp"

#include <fmt/core.h>

#include <set>

#include "bindings/c/same_entries.hpp"
#include "jobs/solve/choices.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/export/publish.hpp"
#include "ooc/io/input/agreement.hpp"
#include "ooc/io/input/gallery.hpp"

namespace eigenstream::library {
namespace {

namespace fs = std::filesystem;

/// One call of LAPACK or cuSOLVER cannot be stopped, so a caller who may want to is spared a longer one than this.
constexpr double longest_unstoppable_seconds = 2;

template <class Array>
bool names_file(const Named<Array>& argument) {
  return argument.array != nullptr && argument.array->path != nullptr;
}

std::string argument_term(const Argument& input) {
  const eigenstream_array& array = *input.array;
  const Part half = triangle_of(array);
  const std::string part =
      half == Part::whole ? "" : fmt::format(", {} triangle", triangle_choices<Part>.name_of(half));
  if (names_file(input)) return input_term(array.path) + part;
  const Strided memory(array, input.name);
  return fmt::format("a {} array of shape {}{}", memory.element.name(),
                     batch::format_shape({array.shape, array.shape + memory.dimensions}), part);
}

fs::path output_place(const Target& output) { return fs::weakly_canonical(fs::absolute(output.array->path)); }

void require_same_call(Communicator& processes, const CallTerms& given) {
  if (processes.size() == 1) return;
  require_same_job(processes, {{"the job", given.job}});
  std::map<std::string, std::string> terms;
  std::string_view rest = given.options != nullptr ? given.options : "";
  for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
    const auto parts = split_at(word, '=');
    // Each process numbers its own overlap matrices.
    terms[fmt::format("the option {}", parts.front())] = parts.front() == "overlap-id" ? "given" : parts.back();
  }
  for (const Argument& input : given.inputs) {
    if (input.array != nullptr) terms[input.name] = argument_term(input);
  }
  for (const Target& output : given.outputs) {
    if (output.array != nullptr) terms[output.name] = names_file(output) ? output_place(output).string() : "in memory";
  }
  require_same_job(processes, terms);
  for (const Argument& input : given.inputs) {
    if (input.array != nullptr && !names_file(input)) require_same_entries(processes, *input.array, input.name);
  }
}

std::vector<fs::path> files_to_write(const CallTerms& terms) {
  std::set<fs::path> files;
  for (const Target& output : terms.outputs) {
    if (!names_file(output)) continue;
    if (!files.insert(output_place(output)).second) {
      throw usage_error(fmt::format("two results are to go to {}", output.array->path), "give each a file of its own");
    }
    if (terms.keeps_rejected) files.insert(rejected_path(output.array->path));
  }
  return {files.begin(), files.end()};
}

}  // namespace

void Call::find_workers(std::optional<int> gpu) {
  if (gpu && processes_.size() > 1) {
    throw usage_error("a batch in a GPU's memory cannot be shared among ranks", "use a context without a communicator");
  }
  place_as(gpu ? confined_to(*gpu, session_.request()) : session_.request());
}

void Call::place_as(const ResourceRequest& request) {
  place(venue_.place(processes_, request));
  for (const std::string& warning : placement().warnings) session_.warn(warning);
}

MayStop Call::may_stop() const {
  return [watched = session_.reports_progress()](double seconds) {
    return watched && seconds > longest_unstoppable_seconds;
  };
}

void Call::accept(const CallTerms& terms, const std::function<void()>& open) {
  auto files = record_input_files([&] {
    for (const Argument& input : terms.inputs) {
      if (names_file(input) && !std::string_view(input.array->path).starts_with(gallery_prefix))
        note_input_file(split_input_name(input.array->path).file);
    }
    if (open) open();
  });
  require_same_call(processes_, terms);
  together(processes_, [&] { protect_inputs(files, files_to_write(terms)); });
  watch(std::move(files), 1);
  for (const Target& output : terms.outputs) results_.emplace_back(output.array, output.name, processes_);
  keeps_rejected_ = terms.keeps_rejected;
}

Result& Call::result(std::string_view name) {
  const auto found = std::ranges::find(results_, name, &Result::name);
  if (found == results_.end()) throw std::logic_error("the job has no result " + std::string(name));
  return *found;
}

Results Call::results(Communicator& workers, int local_index) {
  const auto open = [this, &workers](const std::string& name, const ArrayForm& form, const ResumePoint& /*resume*/) {
    result(name).open(workers, form, result(name).asks_for_gpu() ? input_gpu_ : std::nullopt);
    return result(name).sink();
  };
  const auto read_back = [this, &workers, local_index](const std::string& name) {
    result(name).gather(workers, local_index == 0);
    return result(name).read_back(reading());
  };
  return {open, read_back};
}

/// Unless the results passed, earlier files stay.
void Call::publish() {
  note_figures();
  const bool passed = report_.outcome.value().check.passed;
  if (!passed && !keeps_rejected_) return;
  std::vector<Renaming> files;
  std::vector<fs::path> earlier;
  for (Result& result : results_) {
    result.gather(processes_, true);
    if (!result.in_file()) continue;
    files.push_back({partial_path(result.path()), passed ? result.path() : rejected_path(result.path())});
    earlier.push_back(files.back().to);
  }
  together(processes_, [&] {
    if (processes_.rank() == 0) eigenstream::publish(files, earlier);
  });
  std::ranges::for_each(results_, &Result::hand_over);
}

void Call::note_figures() {
  const Outcome& outcome = report_.outcome.value();
  for (const auto& [name, value] : outcome.figures) session_.note(name, value);
  session_.note("bound", outcome.check.bound);
  if (outcome.check.residual) session_.note("residual", *outcome.check.residual);
  if (outcome.check.orthogonality) session_.note("orthogonality", *outcome.check.orthogonality);
  const Usage& usage = own_usage_;
  const Index gpus = std::ranges::count(placement().workers, DeviceKind::cuda, &Resources::kind);
  for (const auto& [name, count] : {std::pair{"gpus", gpus},
                                    {"device_peak", usage.device_peak},
                                    {"host_peak", usage.host_peak},
                                    {"to_device", usage.to_device},
                                    {"from_device", usage.from_device},
                                    {"disk_read", usage.disk_read},
                                    {"disk_written", usage.disk_written},
                                    {"network", usage.network}})
    session_.note(name, static_cast<double>(count));
  if (const Index count = outcome.spectrum ? outcome.spectrum->below_error : 0; count > 0) {
    session_.warn(
        fmt::format("{} of the values are smaller than their error, so they cannot be told from zero", count));
  }
}

}  // namespace eigenstream::library
