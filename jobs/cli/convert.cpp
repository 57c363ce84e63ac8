// The convert and generate commands: any input, or a gallery matrix, as a file of any format.
#include <fmt/core.h>

#include "jobs/command/commands.hpp"
#include "jobs/command/disk.hpp"
#include "jobs/command/reading.hpp"
#include "jobs/report/console.hpp"
#include "jobs/solve/values.hpp"
#include "ooc/comm/communicator.hpp"
#include "ooc/io/export/publish.hpp"
#include "ooc/io/export/write.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/input/input_watch.hpp"

namespace eigenstream {
namespace {

namespace fs = std::filesystem;

Format output_format(const Arguments& arguments) {
  if (arguments.has("output-format")) return format_choices.parse(arguments.text("output-format"));
  if (const auto format = format_for_name(arguments.text("output"))) return *format;
  throw usage_error(
      fmt::format("the name {} does not say what format to write", arguments.text("output")),
      "end it in .npy, .mtx, .h5, .mat, .csv, .tsv, .grm.bin, .rel.bin, .raw or .unf, or give --output-format");
}

void convert_input(const Arguments& arguments, Communicator& processes) {
  if (processes.rank() != 0) return;
  const std::string& input = arguments.operands().front();
  const fs::path file = arguments.text("output");
  const fs::path directory = fs::absolute(file).parent_path();
  const Format format = output_format(arguments);
  const ReadOptions reading = reading_alone(arguments, directory);
  std::unique_ptr<Source> source;
  SelfCommunicator alone;
  InputWatch watch(alone, record_input_files([&] { source = open_source(input, reading); }), reading.threads);
  const MatrixInfo& matrix = source->info();
  const bool single = is_single(matrix.type) || format == Format::gcta;
  const ScalarType type = working_type(arguments, make_scalar_type(is_complex_type(matrix.type), single));

  const std::vector<fs::path> outputs = files_replaced(file, format, matrix);
  protect_inputs(watch.files(), outputs);
  for (const fs::path& written : outputs) {
    if (fs::is_directory(written))
      throw usage_error(written.string() + " is a directory", "give -o the name of a file");
    if (fs::exists(written) && !arguments.has("force")) {
      throw usage_error(written.string() + " exists", "choose another -o, or give --force to replace it");
    }
  }
  require_disk(file, bytes_written(format, matrix.rows, matrix.cols, type), "the matrix",
               "choose an -o on a larger disk");
  make_writable_directory(directory);
  write_matrix(*source, file, format, {type, reading.threads, reading.host_bytes},
               [&] { watch.require_unchanged(alone); });
  print(fmt::format("{}: {} x {}, {}, {}\n", file.string(), matrix.rows, matrix.cols, name_of(type),
                    format_bytes(narrow<Index>(fs::file_size(file)))));
}

void generate(const Arguments& arguments, Communicator& processes) {
  const std::string& name = arguments.operands().front();
  if (!name.starts_with(gallery_prefix)) {
    throw usage_error(fmt::format("'{}' is not a gallery matrix", name), "write it like gallery:goe:1000");
  }
  convert_input(arguments, processes);
}

}  // namespace

Command convert_command() {
  return {
      .name = "convert",
      .operands = {"INPUT"},
      .groups = {Group::file, Group::reading, Group::host},
      .summary = "Rewrite a matrix in another format",
      .details =
          "The ending of FILE gives the format: .npy, .mtx, .h5, .mat, .csv, .tsv, .txt, .grm.bin (GCTA), .rel.bin\n"
          "(PLINK), .raw (row by row) or .unf (Fortran, a record for each column). Text may end in .gz.\n",
      .examples =
          "  eigenstream convert cohort.grm.bin -o cohort.npy\n"
          "  eigenstream convert fock.dat --shape 20000x20000 --dtype float64 -o fock.h5\n",
      .run = convert_input};
}

Command generate_command() {
  static const std::string details = "FILE is named as for convert. NAME is one of:\n" + describe_gallery() + "\n";
  return {.name = "generate",
          .operands = {"gallery:NAME:N[xM][:SEED]"},
          .groups = {Group::file, Group::host},
          .summary = "Write a gallery matrix to a file",
          .details = details,
          .examples =
              "  eigenstream generate gallery:goe:50000 -o goe.npy\n"
              "  eigenstream generate gallery:gaussian:1000x200:7 -o tall.npy --precision single\n",
          .run = generate};
}

}  // namespace eigenstream
