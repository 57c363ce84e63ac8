#include "jobs/command/job_key.hpp"

#include <fmt/core.h>

#include <set>

#include "jobs/command/commands.hpp"
#include "jobs/command/disk.hpp"
#include "jobs/command/run_job.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/input/agreement.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

std::string operand_entry(std::size_t place) { return place == 0 ? "input" : fmt::format("input {}", place + 1); }

/// Empty for an option that is left at its default, so that a release with more options still knows this one's jobs.
std::optional<std::string> chosen_value(const Arguments& arguments, const Option& option) {
  if (!arguments.has(option.name)) return std::nullopt;
  std::string value = option.kind == Option::Kind::flag ? "true" : "";
  for (const std::string& text : arguments.texts(option.name))
    value += (value.empty() || text.empty() ? "" : " ") + text;
  return value != option.fallback ? std::optional(value) : std::nullopt;
}

/// Says where an input is. Release 0.1.0 knew it by that, so the size and the time are found as it found them.
void note_place(JobIdentity& key, const std::string& entry, const std::string& input) {
  key[entry] = input;
  std::vector<fs::path> files;
  std::error_code missing;
  if (input == "-" || fs::is_other(input, missing)) {
    // What comes through a pipe is never the same job twice. Only rank 0's key is stored or compared.
    key[entry + " read from a pipe at"] = std::to_string(std::chrono::system_clock::now().time_since_epoch().count());
  } else if (fs::is_directory(input, missing)) {
    for (const auto& file : fs::directory_iterator(input)) {
      if (file.is_regular_file()) files.push_back(file.path());
    }
  } else if (const auto file = file_of(input)) {
    files.push_back(*file);
    const std::string name = to_lower(input);
    const fs::path ids = fs::path(input).replace_extension(input.ends_with(".BIN") ? ".ID" : ".id");
    if ((name.ends_with(".grm.bin") || name.ends_with(".rel.bin")) && fs::exists(ids, missing)) files.push_back(ids);
    if (const std::string dataset = split_input_name(input).dataset; !dataset.empty())
      key[entry + " dataset"] = dataset;
  }
  if (files.empty()) return;
  std::uintmax_t bytes = 0;
  auto latest = fs::file_time_type::min();
  for (const auto& file : files) {
    bytes += fs::file_size(file);
    latest = std::max(latest, fs::last_write_time(file));
  }
  const auto changed = std::chrono::file_clock::to_sys(latest).time_since_epoch();
  key[entry + " size"] = std::to_string(bytes);
  key[entry + " time of change"] = std::to_string(std::chrono::nanoseconds(changed).count());
  key[entry] = fs::weakly_canonical(fs::absolute(input)).string();
}

JobIdentity identity_by_places(const Arguments& arguments) {
  JobIdentity key{{"command", std::string(arguments.command().name)}};
  const auto operands = arguments.listed_operands();
  for (std::size_t i = 0; i < operands.size(); ++i) note_place(key, operand_entry(i), operands[i]);
  for (const Option* option : options_of(arguments.command())) {
    const auto value = chosen_value(arguments, *option);
    if (!value || !defines_job(option->group) || option->name == "input-list") continue;
    const std::string entry = fmt::format("--{}", option->name);
    if (option->kind == Option::Kind::input) {
      note_place(key, entry, *value);
    } else {
      key[entry] = *value;
    }
  }
  return key;
}

bool is_each_ranks_own(const Option& option) {
  if (option.name == "checkpoint-every" || option.name == "time-limit") return false;  // they guide the plan
  return option.group == Group::resources || option.group == Group::host || option.name == "input-list";
}

}  // namespace

void require_same_arguments(Communicator& processes, const Arguments& arguments) {
  if (processes.size() == 1) return;
  const Command& command = arguments.command();
  const auto term_of = [&](const std::string& name) {
    const bool by_path = command.open == nullptr && !name.starts_with(gallery_prefix) && name != "-";
    return by_path ? fs::absolute(name).lexically_normal().string() : input_term(name);
  };
  require_same_job(processes, {{"the command", std::string(command.name)}});

  std::map<std::string, std::string> terms;
  const auto operands = arguments.listed_operands();
  for (std::size_t i = 0; i < operands.size(); ++i) terms[operand_entry(i)] = term_of(operands[i]);
  for (const std::string& word : arguments.wrapped()) terms["the job"] += word + ' ';
  for (const Option* option : options_of(command)) {
    auto value = chosen_value(arguments, *option);
    if (!value || is_each_ranks_own(*option)) continue;
    if (option->kind == Option::Kind::input) value = term_of(*value);
    if (option->kind == Option::Kind::path && value != "-") value = place_of(*value).parent_path();
    terms[fmt::format("--{}", option->name)] = *value;
  }
  require_same_job(processes, terms);
}

Index input_bytes(const JobIdentity& job) {
  const auto entry = job.find(identity_entry::bytes);
  return entry == job.end() ? 0 : std::stoll(entry->second);
}

JobInputs::JobInputs(const Arguments& arguments, const std::function<void()>& open)
    : identity_(identity_by_places(arguments)) {
  std::vector<fs::path> named;
  for (const std::string& input : arguments.inputs()) {
    if (!input.starts_with(gallery_prefix) && input != "-") named.push_back(fs::absolute(split_input_name(input).file));
  }
  files_ = record_input_files([&] {
    std::ranges::for_each(named, note_input_file);
    if (arguments.has("input-list")) note_input_file(arguments.text("input-list"));
    open();
  });
  if (arguments.has("input-list")) {
    const auto list = std::ranges::find(files_, fs::absolute(arguments.text("input-list")), &InputFile::path);
    if (list != files_.end()) {
      list_ = *list;
      files_.erase(list);
    }
  }
  if (files_.empty()) return;

  std::map<fs::path, std::size_t> places;
  for (const InputFile& file : files_) places.emplace(file.path, places.size());
  std::set<fs::path> directories;
  for (const fs::path& path : named) {
    if (places.contains(path)) roles_.push_back({places.at(path), ""});
    directories.insert(path / "");
  }
  const std::set<fs::path> is_named(named.begin(), named.end());
  for (const InputFile& file : files_) {
    if (is_named.contains(file.path)) continue;
    const bool listed = directories.contains(fs::path(file.path).remove_filename());
    roles_.push_back({places.at(file.path), listed ? file.path.filename().string() : ""});
  }

  Index bytes = 0;
  std::vector<Digest> stamps;
  for (const Role& role : roles_) bytes += files_[role.file].stamp.bytes;
  for (const InputFile& file : files_) stamps.push_back(digest_of(std::as_bytes(std::span(&file.stamp, 1))));
  identity_[identity_entry::bytes] = std::to_string(bytes);
  identity_[identity_entry::stamp] = digest_by_roles(stamps);
}

std::vector<InputFile> JobInputs::files() const {
  std::vector<InputFile> all = files_;
  if (list_) all.push_back(*list_);
  return all;
}

InputWatch& JobInputs::watch(Job& job, Communicator& processes) {
  watch_ = &job.watch(files_, job.placement().smallest.threads);
  // The files are the same, and so must be what each is for.
  std::vector<Digest> numbers;
  for (std::uint64_t k = 0; k < files_.size(); ++k) numbers.push_back({k, 0});
  require_same_job(processes, {{"the digest of the input files' order and names", digest_by_roles(numbers)}});
  return *watch_;
}

JobIdentity JobInputs::identity(Communicator& ranks, bool speaks) {
  JobIdentity whole = identity_;
  if (!files_.empty()) whole[identity_entry::contents] = digest_by_roles(watch_->digests(ranks, speaks));
  return whole;
}

std::string JobInputs::digest_by_roles(const std::vector<Digest>& of_files) const {
  const auto hexadecimal = [](const Digest& digest) { return fmt::format("{:016x}{:016x}", digest[0], digest[1]); };
  std::string lines;
  for (const Role& role : roles_) lines += fmt::format("{} {}\n", hexadecimal(of_files[role.file]), role.name);
  return hexadecimal(digest_of(std::as_bytes(std::span(lines))));
}

}  // namespace eigenstream
