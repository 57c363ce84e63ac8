// A context's settings and a job's options, by the command line's names and in its notation.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "mpi/placement.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream::library {

void apply_setting(ResourceRequest& request, std::string_view name, std::string_view value);

void set_default(std::string_view name, std::string_view value);

/// What set_default has set, and otherwise what the environment says.
ResourceRequest default_request();

/// `known` and the options that describe the file of a job's matrix.
std::string with_file_options(std::string_view known);

/// Such as "method=direct verify=full".
class JobOptions {
 public:
  /// `known` is the job's names, as "method|verify".
  JobOptions(const char* text, std::string_view known);

  /// The place of the value among `choices`, which are in the order of an enumeration; the first is the default.
  template <class Choice>
  Choice choice(std::string_view name, std::string_view choices) const {
    return static_cast<Choice>(place(name, choices));
  }
  bool has(std::string_view name) const { return values_.contains(name); }
  std::optional<double> number(std::string_view name) const;
  std::optional<Index> count(std::string_view name, Index least = 1) const;

  /// `reading` with what the options say of the matrix's file.
  ReadOptions describe_file(ReadOptions reading) const;
  std::optional<Index> integer(std::string_view name) const;
  std::string text(std::string_view name) const { return has(name) ? values_.find(name)->second : ""; }

  /// `natural` in the precision that was asked for.
  ScalarType working_type(ScalarType natural, bool may_mix = false) const;
  bool mixed() const { return has("precision") && values_.at("precision") == "mixed"; }

 private:
  std::size_t place(std::string_view name, std::string_view choices) const;

  std::map<std::string, std::string, std::less<>> values_;
};

}  // namespace eigenstream::library
