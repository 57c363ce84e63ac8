#include "bindings/c/settings.hpp"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <mutex>

#include "ooc/core/error.hpp"
#include "ooc/core/number.hpp"
#include "ooc/core/quantities.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream::library {
namespace {

constexpr std::string_view setting_names = "device|gpus|device-memory|host-memory|threads|scratch|fp64";

std::mutex defaults_mutex;
std::map<std::string, std::string> chosen_defaults;

/// Says whose value a parser refuses.
template <class Parse>
auto naming(std::string_view name, const Parse& parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw usage_error(std::string(name) + ": " + error.what());
  }
}

std::string variable_for(std::string_view name) {
  std::string variable = "EIGENSTREAM_";
  for (const char letter : name) variable += letter == '-' ? '_' : static_cast<char>(std::toupper(letter));
  return variable;
}

void parse_setting(ResourceRequest& request, std::string_view name, std::string_view value) {
  if (name == "device") {
    const auto device = parse_choice(value, "cpu|cuda|auto");
    request.device = value == "auto" ? std::nullopt : std::optional(static_cast<DeviceKind>(device));
  }
  if (name == "gpus") request.gpus = parse_ids(value);
  if (name == "device-memory") request.device_bytes = parse_size(value);
  if (name == "host-memory") request.host_bytes = parse_size(value);
  if (name == "threads") request.threads = narrow(parse_whole(value, 1));
  if (name == "fp64") request.emulated_fp64 = parse_choice(value, "native|emulated") == 1;
  if (name == "scratch") request.scratch = std::filesystem::absolute(value);
}

}  // namespace

void apply_setting(ResourceRequest& request, std::string_view name, std::string_view value) {
  naming("the setting", [&] { return parse_choice(name, setting_names); });
  if (value.empty()) throw usage_error(std::string(name) + ": the value is empty");
  naming(name, [&] { parse_setting(request, name, value); });
}

void set_default(std::string_view name, std::string_view value) {
  ResourceRequest trial;
  apply_setting(trial, name, value);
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
      parse_setting(request, name, chosen->second);
    } else if (given != nullptr && *given != '\0') {
      naming(variable, [&] { parse_setting(request, name, given); });
    }
  }
  return request;
}

std::string with_file_options(std::string_view known) {
  return std::string(known) + "|input-format|packed|header-lines|label-columns";
}

JobOptions::JobOptions(const char* text, std::string_view known) {
  std::string_view rest = text != nullptr ? text : "";
  for (auto word = take_word(rest); !word.empty(); word = take_word(rest)) {
    const auto parts = split_at(word, '=');
    if (parts.size() != 2) throw usage_error("the option " + quote(word) + " is not of the form name=value");
    naming("the option", [&] { return parse_choice(parts[0], known); });
    values_[std::string(parts[0])] = parts[1];
  }
}

std::size_t JobOptions::place(std::string_view name, std::string_view choices) const {
  const auto found = values_.find(name);
  return found == values_.end() ? 0 : naming(name, [&] { return parse_choice(found->second, choices); });
}

std::optional<double> JobOptions::number(std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  const double value = parse_number(found->second).value_or(0);
  if (value > 0 && std::isfinite(value)) return value;
  throw usage_error(found->first + ": " + quote(found->second) + " is not a number above 0");
}

std::optional<Index> JobOptions::count(std::string_view name, Index least) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return std::nullopt;
  return naming(name, [&] { return parse_whole(found->second, least); });
}

ReadOptions JobOptions::describe_file(ReadOptions reading) const {
  Hints& hints = reading.hints;
  if (has("input-format")) hints.format = choice<Format>("input-format", format_names);
  if (has("packed")) hints.packed = place("packed", "lower|upper") == 0 ? Part::lower : Part::upper;
  hints.header_lines = count("header-lines", 0);
  hints.label_columns = count("label-columns", 0);
  return reading;
}

std::optional<Index> JobOptions::integer(std::string_view name) const {
  if (!has(name)) return std::nullopt;
  const std::string value = text(name);
  const bool negative = value.starts_with('-');
  const Index size = naming(name, [&] { return parse_whole(value.substr(negative ? 1 : 0), 0); });
  return negative ? -size : size;
}

ScalarType JobOptions::working_type(ScalarType natural, bool may_mix) const {
  if (!has("precision")) return natural;
  return make_scalar_type(is_complex_type(natural),
                          place("precision", may_mix ? "double|single|mixed" : "double|single") == 1);
}

}  // namespace eigenstream::library
