#include "jobs/command/arguments.hpp"

#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/input/gallery.hpp"

namespace eigenstream {
namespace {

/// A name per line, with blank lines, comments that start with #, any line ends and a byte-order mark.
std::vector<std::string> read_names(const std::filesystem::path& list) {
  std::string bytes = read_file(list);
  std::ranges::replace(bytes, '\r', '\n');
  std::string_view text = bytes;
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  if (text.find('\0') != std::string_view::npos) {
    throw usage_error(fmt::format("{} is not a list of names in UTF-8", list.string()), "save it as plain text");
  }
  std::vector<std::string> names;
  for (const std::string_view line : split_at(text, '\n')) {
    const std::string_view name = trim(line);
    if (!name.empty() && !name.starts_with('#')) names.emplace_back(name);
  }
  return names;
}

}  // namespace

const Option& Arguments::option(std::string_view name) const {
  if (const Option* known = find_option(*command_, name)) return *known;
  std::vector<std::string_view> names;
  for (const Option* candidate : options_of(*command_)) names.push_back(candidate->name);
  throw usage_error(fmt::format("{} has no option '{}'", command_->name, name),
                    names.empty() ? "" : fmt::format("the nearest is '{}'", nearest_name(name, names)));
}

void Arguments::set(std::string_view name, const std::string& value) {
  const Option& known = option(name);
  naming(spelled(name), [&] { check_value(known, value); });
  if (has(name) && known.kind != Option::Kind::texts) {
    throw usage_error(fmt::format("--{} is given twice", name), "keep one");
  }
  values_.emplace(name, value);
}

void Arguments::check_complete() const {
  const std::string usage = "the usage is: " + usage_of(*command_);
  const auto expected = command_->operands.size();
  const bool any_number = expected > 0 && command_->operands.back().ends_with("...");
  if (operands_.size() < expected && !has("input-list")) {
    throw usage_error(fmt::format("{} is missing", command_->operands[operands_.size()]), usage);
  }
  if (operands_.size() > expected && !any_number) {
    throw usage_error(fmt::format("'{}' is one argument too many", operands_[expected]), usage);
  }
  if (find_option(*command_, "output") != nullptr && !has("output") && !has("dry-run")) {
    throw usage_error("the output (-o) is missing", usage);
  }
  if (command_->wraps_job && wrapped_.empty()) throw usage_error("the job is missing", usage);
  hints_of(*this);
  if (command_->check != nullptr) command_->check(*this);
}

void Arguments::anchor(const std::filesystem::path& base) {
  const auto move = [&](std::string& name, bool may_be_gallery) {
    if (name != "-" && !(may_be_gallery && name.starts_with(gallery_prefix))) name = base / name;
  };
  for (std::string& input : operands_) move(input, true);
  for (auto& [name, value] : values_) {
    const auto kind = option(name).kind;
    if (kind == Option::Kind::path || kind == Option::Kind::input) move(value, kind == Option::Kind::input);
  }
}

std::vector<std::string> Arguments::listed_operands() const {
  std::vector<std::string> all = operands_;
  if (!has("input-list")) return all;
  const std::filesystem::path list = text("input-list");
  for (const std::string& name : read_names(list)) {
    all.push_back(name.starts_with(gallery_prefix) ? name : (list.parent_path() / name).string());
  }
  if (all.empty()) throw usage_error(fmt::format("{} names no input", list.string()), "give it a file name per line");
  return all;
}

std::vector<std::string> Arguments::inputs() const {
  std::vector<std::string> all = listed_operands();
  for (const auto& [name, value] : values_) {
    if (option(name).kind == Option::Kind::input) all.push_back(value);
  }
  return all;
}

void Arguments::inherit(const Arguments& outer) {
  for (const auto& [name, value] : outer.values_) {
    if (find_option(*command_, name) != nullptr && !has(name)) values_.emplace(name, value);
  }
}

std::string Arguments::text(std::string_view name) const {
  return std::string(has(name) ? word(name, "") : option(name).fallback);
}

std::vector<std::string> Arguments::texts(std::string_view name) const {
  std::vector<std::string> texts;
  for (auto [entry, end] = values_.equal_range(name); entry != end; ++entry) texts.push_back(entry->second);
  return texts;
}

std::vector<std::string> Arguments::words() const {
  const auto name_words = split_at(command_->name, ' ');
  std::vector<std::string> words(name_words.begin(), name_words.end());
  words.insert(words.end(), operands_.begin(), operands_.end());
  for (const auto& [name, value] : values_)
    words.push_back(fmt::format("--{}{}{}", name, value.empty() ? "" : "=", value));
  return words;
}

std::optional<Index> Arguments::integer(std::string_view name) const {
  const std::string value = text(name);
  if (value.empty()) return std::nullopt;
  return option(name).kind == Option::Kind::size ? parse_size(value) : parse_integer(value);
}

Arguments wrapped_job(const Arguments& outer) {
  find_solving_command(outer.wrapped());
  Arguments job = parse_command_line(outer.wrapped());
  if (job.has("dry-run")) throw usage_error(fmt::format("{} takes no job with --dry-run", outer.command().name));
  job.anchor(std::filesystem::current_path());
  return job;
}

}  // namespace eigenstream
