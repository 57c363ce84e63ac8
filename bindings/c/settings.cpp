#include "bindings/c/settings.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <mutex>

#include "ooc/core/words.hpp"

namespace eigenstream::library {
namespace {

std::mutex defaults_mutex;
std::map<std::string, std::string> chosen_defaults;

std::string variable_for(std::string_view name) {
  std::string variable = "EIGENSTREAM_";
  for (const char letter : name) variable += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return variable;
}

}  // namespace

void change_setting(ResourceRequest& request, std::string_view name, std::string_view value) {
  naming("the setting", [&] { return parse_choice(name, setting_names); });
  if (value.empty()) throw usage_error(std::string(name) + ": the value is empty");
  naming(name, [&] { apply_setting(request, name, value); });
}

void set_default(std::string_view name, std::string_view value) {
  ResourceRequest trial;
  change_setting(trial, name, value);
  const std::scoped_lock lock(defaults_mutex);
  chosen_defaults[std::string(name)] = value;
}

ResourceRequest default_request() {
  const char* temporary = std::getenv("TMPDIR");
  // /tmp is often in RAM, which is what scratch is to spare.
  ResourceRequest request{.scratch = temporary != nullptr && *temporary != '\0' ? temporary : "/var/tmp"};
  const std::scoped_lock lock(defaults_mutex);
  for (const auto name : split_at(setting_names, '|')) {
    const std::string variable = variable_for(name);
    const char* given = std::getenv(variable.c_str());
    if (const auto chosen = chosen_defaults.find(std::string(name)); chosen != chosen_defaults.end()) {
      apply_setting(request, name, chosen->second);
    } else if (given != nullptr && *given != '\0') {
      naming(variable, [&] { apply_setting(request, name, given); });
    }
  }
  return request;
}

std::string with_file_options(std::string_view known) {
  return std::string(known) + "|input-format|packed|header-lines|label-columns";
}

JobOptions::JobOptions(const char* text, std::string_view known) : GivenOptions("") {
  std::string_view rest = text != nullptr ? text : "";
  for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
    const auto parts = split_at(word, '=');
    if (parts.size() != 2 || parts[1].empty())
      throw usage_error("the option " + quote(word) + " is not of the form name=value");
    naming("the option", [&] { return parse_choice(parts[0], known); });
    values_.erase(std::string(parts[0]));
    values_.emplace(parts[0], parts[1]);
  }
}

ReadOptions JobOptions::describe_file(ReadOptions reading) const {
  reading.hints = hints_of(*this);
  return reading;
}

void JobOptions::require_common_method() const {
  parsed("method", [](std::string_view name) { return parse_choice(name, common_method_names); });
}

}  // namespace eigenstream::library
