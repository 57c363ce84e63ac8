#include "ooc/io/export/export.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/binary/npy.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/export/print.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"
#include "ooc/io/shape.hpp"
#include "ooc/io/text/genetics.hpp"

namespace eigenstream {
namespace {

constexpr const char* common_hdf5_file = "result.h5";

std::string copy_name(std::filesystem::path file, ResultFormat format) {
  if (format == ResultFormat::gcta) return file.stem() == "values" ? "result.eigenval" : "result.eigenvec";
  if (format == ResultFormat::gemma) return file.stem() == "values" ? "result.eigenD.txt" : "result.eigenU.txt";
  if (format == ResultFormat::hdf5_each) return file.replace_extension(".h5");
  return file.replace_extension(format == ResultFormat::mtx ? ".mtx" : ".txt");
}

bool is_hdf5_format(ResultFormat format) { return format == ResultFormat::hdf5 || format == ResultFormat::hdf5_each; }

/// The matrix whose row i is a[i]. `shape` takes the array's, which for a stream or an interval only the file knows.
std::unique_ptr<Source> open_by_rows(const std::filesystem::path& path, std::vector<Index>& shape) {
  File file(path, File::Mode::read);
  const NpyHeader header = read_npy_header(file);
  shape = header.shape;
  const FileLayout layout{shape.front(), count_entries(path, {shape.begin() + 1, shape.end()}), header.element,
                          header.order};
  return dense_source({.rows = layout.rows, .cols = layout.cols, .type = header.element.scalar()}, layout,
                      std::make_unique<FileBytes>(std::move(file), header.data_start));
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

std::vector<std::string> with_copies(ResultFormat format, const std::vector<std::string>& files) {
  std::vector<std::string> names;
  if (format == ResultFormat::hdf5) {
    names.emplace_back(common_hdf5_file);
  } else if (format != ResultFormat::npy) {
    for (const std::string& file : files) names.push_back(copy_name(file, format));
  }
  names.insert(names.end(), files.begin(), files.end());
  return names;
}

Export::Export(ResultFormat format, const MatrixInfo& input, const ReadOptions& reading,
               std::vector<ResultArray> arrays)
    : format_(format),
      input_(&input),
      arrays_(std::move(arrays)),
      options_{.threads = reading.threads, .host_bytes = reading.host_bytes} {
  if (is_hdf5_format(format)) require_hdf5();
  if (is_hdf5_format(format) || format == ResultFormat::npy) return;
  for (const ResultArray& array : arrays_) {
    if (array.shape.size() > 2) {
      throw usage_error(fmt::format("{} will have three axes, and this --output-format holds matrices", array.file),
                        "choose npy or hdf5");
    }
    if (format != ResultFormat::mtx && array.element.kind == 'c') {
      throw usage_error(fmt::format("{} will be complex, and this --output-format holds real numbers", array.file),
                        "choose npy, hdf5 or mtx");
    }
    if (format == ResultFormat::gcta && array.labelled) require_plain_ids(input);
  }
}

Index Export::copy_bytes() const {
  if (format_ == ResultFormat::npy) return 0;
  const Format format = is_hdf5_format(format_) ? Format::hdf5 : Format::text;
  Index total = 0;
  for (const ResultArray& array : arrays_)
    total += bytes_written(format, count_entries(array.file, array.shape), 1, array.element.scalar());
  return total;
}

Index Export::bytes() const {
  Index total = copy_bytes();
  for (const ResultArray& array : arrays_) total += count_entries(array.file, array.shape) * array.element.size;
  return total;
}

void Export::write(Communicator& workers, const std::filesystem::path& directory) const {
  workers.barrier();
  if (workers.rank() != 0 || format_ == ResultFormat::npy) return;
  std::vector<std::unique_ptr<Source>> sources;
  std::vector<NamedArray> datasets;
  for (const ResultArray& array : arrays_) {
    std::vector<Index> shape;
    const Source& source = *sources.emplace_back(open_by_rows(partial_path(directory / array.file), shape));
    datasets.push_back(
        {std::filesystem::path(array.file).stem(), &source, source.info().type, shape, array.element.kind == 'i'});
    if (format_ != ResultFormat::hdf5)
      write_copy(array, source, partial_path(directory / copy_name(array.file, format_)));
  }
  if (format_ == ResultFormat::hdf5)
    write_hdf5(partial_path(directory / common_hdf5_file), datasets, input_->row_labels, options_);
}

void Export::write_copy(const ResultArray& array, const Source& source, const std::filesystem::path& path) const {
  const MatrixInfo& info = source.info();
  const WriteOptions options{info.type, options_.threads, options_.host_bytes};
  if (format_ == ResultFormat::hdf5_each) return write_hdf5(path, {{"matrix", &source, info.type}}, {}, options);
  if (format_ == ResultFormat::mtx) return print_matrix_market(source, path, false, options);
  if (format_ != ResultFormat::gcta) {
    const bool labelled = array.labelled && format_ == ResultFormat::text;
    return print_table(source, path, labelled ? labelled_style(input_->row_labels, info.cols, '\t') : TableStyle{},
                       options);
  }
  // GCTA has the largest value first.
  if (array.labelled) {
    const auto ids = [&](Index row) { return sample_ids(*input_, row, ' ') + ' '; };
    return print_table(Reversed(source), path, {.delimiter = ' ', .prefix = ids}, options);
  }
  Matrix<double> values(info.rows, 1);
  source.read(0, 0, values.view());
  std::reverse(values.data(), values.data() + info.rows);
  print_table(MemorySource(values.view()), path, {}, options);
}

}  // namespace eigenstream
