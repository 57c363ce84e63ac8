#include "ooc/io/export/export.hpp"

#include <fmt/core.h>

#include <array>

#include "ooc/core/error.hpp"
#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/export/print.hpp"
#include "ooc/io/file.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/io/text/genetics.hpp"

namespace eigenstream {
namespace {

struct FileNames {
  const char* values;
  const char* vectors;
};

FileNames names_of(ResultFormat format) {
  constexpr std::array<FileNames, 6> names{{{nullptr, nullptr},
                                            {"result.h5", nullptr},
                                            {"values.mtx", "vectors.mtx"},
                                            {"values.txt", "vectors.txt"},
                                            {"result.eigenval", "result.eigenvec"},
                                            {"result.eigenD.txt", "result.eigenU.txt"}}};
  return names.at(static_cast<std::size_t>(format));
}

/// Its columns from the last to the first.
class Reversed final : public Source {
 public:
  explicit Reversed(const Source& source) : source_(&source) {}
  const MatrixInfo& info() const override { return source_->info(); }

  void read(Index row, Index col, AnyView block) const override {
    source_->read(row, info().cols - col - block.cols, block);
    const auto column = [&](Index j) { return block({0, block.rows}, {j, j + 1}).data; };
    for (Index j = 0; j < block.cols / 2; ++j) {
      std::swap_ranges(column(j), column(j) + block.rows * size_of(block.type), column(block.cols - 1 - j));
    }
  }

 private:
  const Source* source_;
};

/// Elsewhere an apostrophe makes such a label harmless, but an id must match the one in the user's other files.
void require_plain_ids(const MatrixInfo& input) {
  for (Index row = 0; row < std::ssize(input.row_labels); ++row) {
    const std::string ids = sample_ids(input, row, ' ');
    for (std::string_view id : split_at(ids, ' ')) {
      if (id.starts_with('"')) id.remove_prefix(1);
      if (id.size() < 2 || id.find_first_of("=+-@") != 0 || parse_number(id)) continue;
      throw usage_error(
          fmt::format("the id {} in row {} of {} would be a formula if result.eigenvec were opened in a spreadsheet",
                      quote(id), row + 1, input.name),
          "rename the sample, or choose another --output-format");
    }
  }
}

}  // namespace

void require_format_for_subset(ResultFormat format) {
  if (format != ResultFormat::gemma) return;
  throw usage_error("GEMMA needs all eigenpairs, and reports false associations from a subset",
                    "leave out --smallest, --largest, --index and --interval, or choose another --output-format");
}

Export::Export(ResultFormat format, const MatrixInfo& input, bool vectors, const WriteOptions& options)
    : format_(format), input_(&input), vectors_(vectors), options_(options) {
  if (format == ResultFormat::hdf5) require_hdf5();
  const bool real_only = format == ResultFormat::text || format == ResultFormat::gcta || format == ResultFormat::gemma;
  if (real_only && vectors && is_complex_type(options.type)) {
    throw usage_error("the eigenvectors are complex, and this --output-format holds real numbers",
                      "choose npy, hdf5 or mtx");
  }
  if (format == ResultFormat::gcta && vectors) require_plain_ids(input);
}

std::vector<std::string> exported_names(ResultFormat format, bool vectors) {
  const FileNames files = names_of(format);
  std::vector<std::string> names;
  if (vectors && files.vectors != nullptr) names.emplace_back(files.vectors);
  if (files.values != nullptr) names.emplace_back(files.values);
  return names;
}

Index Export::bytes(Index vector_count) const {
  if (format_ == ResultFormat::npy) return 0;
  return bytes_written(format_ == ResultFormat::hdf5 ? Format::hdf5 : Format::text, input_->rows, vector_count + 1,
                       options_.type);
}

void Export::write(const std::filesystem::path& directory, std::span<const double> values,
                   const std::filesystem::path& vectors) const {
  if (format_ == ResultFormat::npy) return;
  const auto partial = [&](const char* name) { return partial_path(directory / name); };
  const std::vector<std::string>& labels = input_->row_labels;

  const Index count = std::ssize(values);
  std::vector<double> ordered(values.begin(), values.end());
  if (format_ == ResultFormat::gcta) std::ranges::reverse(ordered);
  const MemorySource column(View<const double>{ordered.data(), count, 1, count});
  std::unique_ptr<Source> stored = std::make_unique<MemorySource>(View<const double>{nullptr, input_->rows, 0, 1});
  if (vectors_ && count > 0) stored = open_npy(vectors);
  const Source& columns = *stored;
  const WriteOptions for_values{make_scalar_type(false, is_single(options_.type)), 1, options_.host_bytes};
  const FileNames files = names_of(format_);

  if (format_ == ResultFormat::hdf5) {
    std::vector<NamedArray> arrays{{"values", &column, for_values.type, {count}}};
    if (vectors_) arrays.push_back({"vectors", &columns, options_.type});
    write_hdf5(partial(files.values), arrays, labels, options_);
  } else if (format_ == ResultFormat::mtx) {
    print_matrix_market(column, partial(files.values), false, for_values);
    if (vectors_) print_matrix_market(columns, partial(files.vectors), false, options_);
  } else {
    print_table(column, partial(files.values), {}, for_values);
    if (!vectors_) return;
    if (format_ == ResultFormat::gcta) {
      const TableStyle style{.delimiter = ' ',
                             .prefix = [&](Index row) { return sample_ids(*input_, row, ' ') + ' '; }};
      print_table(Reversed(columns), partial(files.vectors), style, options_);
    } else {
      print_table(columns, partial(files.vectors),
                  format_ == ResultFormat::text ? labelled_style(labels, count, '\t') : TableStyle{}, options_);
    }
  }
}

}  // namespace eigenstream
