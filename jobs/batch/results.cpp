#include "jobs/batch/results.hpp"

#include <fmt/core.h>

#include "ooc/core/error.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/export/print.hpp"
#include "ooc/io/scientific/hdf5/hdf5.hpp"

namespace eigenstream {
namespace {

constexpr const char* hdf5_copy = "result.h5";

ResultFormat copy_format(const Arguments& arguments) {
  return result_format_choices.parse(arguments.text("output-format"));
}

std::string text_copy(std::filesystem::path file, ResultFormat format) {
  return file.replace_extension(format == ResultFormat::mtx ? ".mtx" : ".txt");
}

/// The matrix whose row i is a[i]. `shape` takes the array's, which for a stream only the file knows.
std::unique_ptr<Source> open_by_rows(const std::filesystem::path& path, std::vector<Index>& shape) {
  File file(path, File::Mode::read);
  const NpyHeader header = read_npy_header(file);
  shape = header.shape;
  const FileLayout layout{shape.front(), count_entries(path, {shape.begin() + 1, shape.end()}), header.element,
                          header.order};
  return dense_source({.rows = layout.rows, .cols = layout.cols, .type = header.element.scalar()}, layout,
                      std::make_unique<FileBytes>(std::move(file), header.data_start));
}

}  // namespace

std::vector<std::string> with_copies(const Arguments& arguments, const std::vector<std::string>& files) {
  const ResultFormat format = copy_format(arguments);
  std::vector<std::string> names;
  if (format == ResultFormat::hdf5) {
    names.emplace_back(hdf5_copy);
  } else if (format != ResultFormat::npy) {
    for (const std::string& file : files) names.push_back(text_copy(file, format));
  }
  names.insert(names.end(), files.begin(), files.end());
  return names;
}

batch::Legs open_legs(Communicator& workers, const std::filesystem::path& directory,
                      std::span<const ResultArray> arrays, Index count, Checkpoints& checkpoints) {
  const bool leads = workers.rank() == 0;
  const auto form = [](const ResultArray& array) { return ArrayForm{array.element, Order::row_major, array.shape}; };
  const auto is_there = [&](const ResultArray& array) {
    return !leads || NpySink::was_started(directory / array.file, form(array));
  };
  const auto open = [&](NpySink::Start start) {
    std::vector<batch::StackWriter> files;
    if (start == NpySink::Start::attach && workers.max(std::ranges::all_of(arrays, is_there) ? 0 : 1) > 0) return files;
    if (!leads) workers.barrier();
    for (const ResultArray& array : arrays) {
      files.emplace_back(directory / array.file, form(array), count, leads ? start : NpySink::Start::attach);
      if (workers.size() > 1) files.back().share();
    }
    if (leads) workers.barrier();
    workers.barrier();  // a stream's file grows, which it must not do before all have attached
    return files;
  };
  return {workers, checkpoints.store, checkpoints.stop, checkpoints.log, open};
}

ResultCopies::ResultCopies(const Arguments& arguments, const ReadOptions& reading, std::vector<ResultArray> arrays)
    : format_(copy_format(arguments)),
      arrays_(std::move(arrays)),
      options_{.threads = reading.threads, .host_bytes = reading.host_bytes} {
  if (format_ == ResultFormat::hdf5) require_hdf5();
  if (format_ != ResultFormat::mtx && format_ != ResultFormat::text) return;
  for (const ResultArray& array : arrays_) {
    if (array.shape.size() > 2) {
      throw usage_error(fmt::format("{} will have three axes, and this --output-format holds matrices", array.file),
                        "choose npy or hdf5");
    }
    if (format_ == ResultFormat::text && array.element.kind == 'c') {
      throw usage_error(fmt::format("{} will be complex, and this --output-format holds real numbers", array.file),
                        "choose npy, hdf5 or mtx");
    }
  }
}

Index ResultCopies::bytes() const {
  if (format_ == ResultFormat::npy) return 0;
  Index total = 0;
  for (const ResultArray& array : arrays_) {
    total += bytes_written(format_ == ResultFormat::hdf5 ? Format::hdf5 : Format::text,
                           count_entries(array.file, array.shape), 1, array.element.scalar());
  }
  return total;
}

void ResultCopies::write(Communicator& workers, const std::filesystem::path& directory,
                         const std::vector<std::string>& labels) const {
  workers.barrier();
  if (workers.rank() != 0 || format_ == ResultFormat::npy) return;
  std::vector<std::unique_ptr<Source>> sources;
  std::vector<NamedArray> datasets;
  for (const ResultArray& array : arrays_) {
    std::vector<Index> shape;
    const Source& source = *sources.emplace_back(open_by_rows(partial_path(directory / array.file), shape));
    const WriteOptions options{source.info().type, options_.threads, options_.host_bytes};
    const auto copy = partial_path(directory / text_copy(array.file, format_));
    if (format_ == ResultFormat::hdf5) {
      datasets.push_back(
          {std::filesystem::path(array.file).stem(), &source, options.type, shape, array.element == status_element});
    } else if (format_ == ResultFormat::mtx) {
      print_matrix_market(source, copy, false, options);
    } else {
      print_table(source, copy, array.labelled ? labelled_style(labels, source.info().cols, '\t') : TableStyle{},
                  options);
    }
  }
  if (format_ == ResultFormat::hdf5) write_hdf5(partial_path(directory / hdf5_copy), datasets, labels, options_);
}

}  // namespace eigenstream
