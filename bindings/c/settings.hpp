// A context's settings and a job's options, by the command line's names and in its notation.
#pragma once

#include "jobs/solve/options.hpp"
#include "ooc/io/input/open.hpp"

namespace eigenstream::library {

/// Checks the name too.
void change_setting(ResourceRequest& request, std::string_view name, std::string_view value);

void set_default(std::string_view name, std::string_view value);

/// What set_default has set, and otherwise what the environment says.
ResourceRequest default_request();

/// `known` and the options that describe the file of a job's matrix.
std::string with_file_options(std::string_view known);

/// Such as "method=direct verify=full".
class JobOptions : public GivenOptions {
 public:
  /// `known` is the job's names, as "method|verify".
  JobOptions(const char* text, std::string_view known);

  /// `reading` with what the options say of the matrix's file.
  ReadOptions describe_file(ReadOptions reading) const;

  /// For the large dense problems.
  void require_common_method() const;
};

}  // namespace eigenstream::library
