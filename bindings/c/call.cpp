#include "bindings/c/call.hpp"

#include <fmt/core.h>

#include <set>

#include "bindings/c/same_entries.hpp"
#include "ooc/comm/team.hpp"
#include "ooc/core/error.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/export/publish.hpp"
#include "ooc/io/input/agreement.hpp"
#include "ooc/io/input/gallery.hpp"

namespace eigenstream::library {
namespace {

namespace fs = std::filesystem;

bool names_file(const Argument& argument) { return argument.array != nullptr && argument.array->path != nullptr; }

bool names_gallery(const Argument& argument) {
  return names_file(argument) && std::string_view(argument.array->path).starts_with(gallery_prefix);
}

std::string input_term(const Argument& input) {
  const eigenstream_array& array = *input.array;
  constexpr std::array parts{"", ", lower triangle", ", upper triangle"};
  const char* part = triangle_of(array) == Part::whole ? parts[0] : parts.at(array.triangle);
  if (names_gallery(input)) return std::string(array.path) + part;
  if (names_file(input)) {
    const std::string dataset = split_input_name(array.path).dataset;
    return (dataset.empty() ? "a file" : "the dataset " + dataset) + part;
  }
  const Strided memory(array, input.name);
  return fmt::format("a {} array of shape {}{}", memory.element.name(),
                     batch::format_shape({array.shape, array.shape + memory.dimensions}), part);
}

fs::path output_place(const Argument& output) { return fs::weakly_canonical(fs::absolute(output.array->path)); }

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
    if (input.array != nullptr) terms[input.name] = input_term(input);
  }
  for (const Argument& output : given.outputs) {
    if (output.array != nullptr) terms[output.name] = names_file(output) ? output_place(output).string() : "in memory";
  }
  require_same_job(processes, terms);
  for (const Argument& input : given.inputs) {
    if (input.array != nullptr && !names_file(input)) require_same_entries(processes, *input.array, input.name);
  }
}

std::vector<fs::path> files_to_write(const CallTerms& terms) {
  std::set<fs::path> files;
  for (const Argument& output : terms.outputs) {
    if (!names_file(output)) continue;
    if (!files.insert(output_place(output)).second) {
      throw usage_error(fmt::format("two results are to go to {}", output.array->path), "give each a file of its own");
    }
    if (terms.keeps_rejected) files.insert(rejected_path(output.array->path));
  }
  return {files.begin(), files.end()};
}

}  // namespace

Call::Call(Communicator& processes, const CallTerms& terms, const std::function<void()>& open) : processes_(processes) {
  auto files = record_input_files([&] {
    for (const Argument& input : terms.inputs) {
      if (names_file(input) && !names_gallery(input)) note_input_file(split_input_name(input.array->path).file);
    }
    if (open) open();
  });
  require_same_call(processes, terms);
  together(processes, [&] { protect_inputs(files, files_to_write(terms)); });
  watch_.emplace(processes, std::move(files), 1);
}

void Call::commit(const std::vector<Result*>& results, bool passed) {
  watch_.value().require_unchanged(processes_);
  std::vector<Renaming> files;
  std::vector<fs::path> earlier;
  for (Result* result : results) {
    result->gather();
    if (!result->in_file()) continue;
    files.push_back({partial_path(result->path()), passed ? result->path() : rejected_path(result->path())});
    earlier.push_back(files.back().to);
  }
  together(processes_, [&] {
    if (processes_.rank() == 0) publish(files, earlier);
  });
  for (Result* result : results) result->hand_over();
}

}  // namespace eigenstream::library
