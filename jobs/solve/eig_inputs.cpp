#include "jobs/solve/eig_inputs.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "jobs/solve/assess.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/entries.hpp"
#include "ooc/io/text/sample_names.hpp"
#include "solver/check/check.hpp"

namespace eigenstream {
namespace {

/// What PLINK and GEMMA write for a phenotype that is missing.
constexpr double missing_phenotype = -9;

/// As R and pandas label rows that have no names.
bool only_counts_rows(const std::vector<std::string>& labels) {
  const Index origin = labels.front() == "0" ? 0 : 1;
  return std::ranges::all_of(
      labels, [&](const auto& label) { return parse_count(label) == origin + (&label - labels.data()); });
}

/// Y's row for each of the matrix's, if both have labels.
std::vector<Index> rows_by_labels(const MatrixInfo& y, const MatrixInfo& matrix) {
  if (y.row_labels.empty() || matrix.row_labels.empty() || y.row_labels == matrix.row_labels) return {};
  const SampleNames names(matrix);
  std::vector<Index> rows(matrix.rows, -1);
  for (Index row = 0; row < y.rows; ++row) {
    const auto sample = names.find(y.row_labels[row]);
    if (sample && std::exchange(rows[*sample], row) >= 0)
      throw usage_error(fmt::format("{} has the sample {} twice", y.name, quote_name(y.row_labels[row])), "keep one");
  }
  if (std::ranges::max(rows) < 0 && only_counts_rows(y.row_labels)) return {};
  if (const auto absent = std::ranges::find(rows, -1); absent != rows.end()) {
    throw usage_error(
        fmt::format("{} has no row for the sample {}", y.name, quote_name(matrix.row_labels[absent - rows.begin()])),
        "add one, or leave the sample out with --keep");
  }
  return rows;
}

std::vector<Index> rows_to_project(const MatrixInfo& y, const Composition& composition) {
  const MatrixInfo& matrix = composition.matrix();
  std::vector<Index> rows = rows_by_labels(y, matrix);
  if (!rows.empty()) return rows;
  if (y.rows == matrix.rows) {
    rows.resize(y.rows);
    std::iota(rows.begin(), rows.end(), 0);
    return rows;
  }
  if (!composition.kept().empty() && !composition.options().of_columns && y.rows == composition.input().info().rows)
    return composition.kept();
  throw usage_error(fmt::format("{} has {} rows, and the matrix has {}", y.name, y.rows, matrix.rows),
                    "give --project an array of the shape (n) or (n, k)");
}

/// `sample` is the matrix's row, and `row` is Y's.
void require_value(const MatrixInfo& y, const MatrixInfo& matrix, Complex128 entry, Index sample, Index row,
                   Index col) {
  const bool coded = entry.re == missing_phenotype && y.format == "text" &&
                     (matrix.format == "bed" || matrix.format == "gcta" || matrix.format == "plink");
  if (!coded && is_finite(entry)) return;
  if (matrix.row_labels.empty() || !(coded || std::isnan(entry.re))) refuse_entry(y, entry, row, col);
  throw usage_error(
      fmt::format("{} has {} for the sample {}, in column {} of its numbers", y.name,
                  coded ? "-9, which is PLINK's missing value," : "no value", quote_name(matrix.row_labels[sample]),
                  col + 1),
      fmt::format("give --keep the samples that have values{}", coded ? ", or write Y as .npy if -9 is one" : ""));
}

/// How many of the values must be zero, by centring or because the data have too few features.
Index count_forced_zeros(const Composition& composition, const FormedMatrix* formed, const Spectrum& spectrum) {
  const Index n = composition.matrix().rows;
  const bool kinship = composition.options().recipe == Recipe::kinship;
  Index rank = composition.options().center || kinship ? n - 1 : n;
  // A stored matrix may have its zero anywhere in the spectrum.
  if (formed == nullptr) return std::ssize(spectrum.values) == n ? n - rank : 0;
  if (formed->formation().is_product())
    rank = std::min(rank, kinship ? formed->markers().used : formed->formation().features);
  return intersect(Range{0, std::ssize(spectrum.values)} + spectrum.first_index, {0, n - rank}).size();
}

}  // namespace

FormOptions form_options(const GivenOptions& given, bool genotypes, bool overlap, bool keeps) {
  const auto refuse_pair = [&](const char* first, const char* second) {
    throw usage_error(fmt::format("{} and {} exclude one another", given.spelled(first), given.spelled(second)),
                      "keep one");
  };
  FormOptions options{.recipe = genotypes ? Recipe::kinship : Recipe::stored,
                      .of_columns = given.choice("gram", gram_choices).value_or(false),
                      .standardized = given.choice("kinship", kinship_choices).value_or(true),
                      .gamma = given.parsed("gamma", parse_positive).value_or(0),
                      .center = given.flag("center")};
  const char* chosen = nullptr;
  for (const auto& [name, recipe] : {std::pair{"gram", Recipe::gram},
                                     {"kernel", given.choice("kernel", kernel_choices).value_or(Recipe::rbf)},
                                     {"kinship", Recipe::kinship}}) {
    if (!given.has(name)) continue;
    if (chosen != nullptr) refuse_pair(chosen, name);
    chosen = name;
    options.recipe = recipe;
  }
  if (given.has("kernel") != given.has("gamma")) {
    throw usage_error(fmt::format("{} rbf and {} go together", given.spelled("kernel"), given.spelled("gamma")),
                      "give both, with a gamma near 1 over a usual squared distance between two rows");
  }
  const bool formed = options.recipe != Recipe::stored;
  if (formed && given.has("triangle")) {
    throw usage_error(given.spelled("triangle") + " is for a stored matrix, and this one is formed from data",
                      "leave it out");
  }
  if (overlap && (formed || options.center || keeps)) {
    throw usage_error("an overlap matrix goes with a matrix as it is stored: not formed from data, centred or cut down",
                      "store the two matrices that are meant");
  }
  return options;
}

void describe_composition(const Composition& composition, const Source& matrix, Outcome& outcome) {
  const auto count = [&](const char* name, Index number) {
    outcome.details.push_back({fmt::format("input.{}", name), number});
    outcome.figures[name] = static_cast<double>(number);
  };
  const MatrixInfo& input = composition.input().info();
  if (!composition.kept().empty()) {
    count("samples_left_out", input.rows - std::ssize(composition.kept()));
    outcome.rows.emplace_back("samples", fmt::format("{} kept of {}", composition.kept().size(), input.rows));
  }
  const FormedMatrix* formed = as_formed(matrix);
  Spectrum& spectrum = outcome.spectrum.value();
  spectrum.below_error -= std::min(spectrum.below_error, count_forced_zeros(composition, formed, spectrum));
  if (formed == nullptr) return;
  if (const MarkerCounts& markers = formed->markers(); formed->genotypes() != nullptr) {
    count("markers", markers.used);
    count("constant_markers", markers.constant);
    count("non_autosomal_markers", markers.off_autosomes);
    count("missing_genotypes", markers.missing);
    std::string text = fmt::format("{} used of {}; {} do not vary", markers.used, input.cols, markers.constant);
    if (markers.off_autosomes > 0) text += fmt::format(", and {} have no place on an autosome", markers.off_autosomes);
    outcome.rows.emplace_back("markers", fmt::format("{}; {} missing genotypes took the mean", text, markers.missing));
  }
  outcome.details.push_back({"values.trace", formed->trace() / formed->scale()});
  outcome.figures["trace"] = formed->trace() / formed->scale();
  std::vector<double> shares = spectrum.values;
  for (double& share : shares) share = formed->trace() > 0 ? share * formed->scale() / formed->trace() : 0;
  add_explained(outcome, std::move(shares));
}

ProjectedColumns::ProjectedColumns(const Source& y, const Composition& composition, ScalarType working_type)
    : type_(make_scalar_type(is_complex_type(working_type) || is_complex_type(y.info().type), is_single(working_type))),
      is_vector_(y.info().cols == 1 && y.info().dimensions.size() != 2) {
  constexpr Index read_together = 16;
  const MatrixInfo& info = y.info();
  const std::vector<Index> rows = rows_to_project(info, composition);
  if (info.cols < 1) throw usage_error(info.name + " has no column", "give --project at least one");
  const Index n = std::ssize(rows);
  columns_ = AnyMatrix(n, info.cols * (type_ == working_type ? 1 : 2), working_type);
  Matrix<Complex128> stored(info.rows, std::min(read_together, info.cols));
  Matrix<Complex128> column(n, 1);
  for (Index j = 0; j < info.cols; ++j) {
    const Index place = j % read_together;
    if (place == 0) y.read(0, j, stored.view().col_range({0, std::min(read_together, info.cols - j)}));
    double largest = 0;
    for (Index i = 0; i < n; ++i) {
      column(i, 0) = stored(rows[i], place);
      require_value(info, composition.matrix(), column(i, 0), i, rows[i], j);
      largest = std::max(largest, entry_size(column(i, 0)));
    }
    const double limit = is_single(type_) ? std::numeric_limits<float>::max() : std::numeric_limits<double>::max();
    if (largest > limit / std::sqrt(2.0 * static_cast<double>(n))) {
      throw usage_error(fmt::format("column {} of {} is too large for the working precision", j, info.name),
                        "divide it by a constant");
    }
    scales_.push_back(unit_scale(largest));
    for (Index i = 0; i < n; ++i) column(i, 0) = column(i, 0) * scales_.back();
    convert(column.view(), columns_.view().col_range({j, j + 1}));
    if (type_ == working_type) continue;
    for (Index i = 0; i < n; ++i) column(i, 0) = column(i, 0).im;
    convert(column.view(), columns_.view().col_range(Range{j, j + 1} + info.cols));
  }
}

std::vector<Index> ProjectedColumns::shape(Index rows) const {
  return is_vector_ ? std::vector{rows} : std::vector<Index>{rows, std::ssize(scales_)};
}

AnyMatrix ProjectedColumns::restore(AnyConstView images) const {
  const Index count = std::ssize(scales_);
  AnyMatrix result(images.rows, count, type_);
  Matrix<Complex128> column(images.rows, 1);
  Matrix<double> imaginary(images.rows, 1);
  for (Index j = 0; j < count && images.rows > 0; ++j) {
    convert(images.col_range({j, j + 1}), column.view());
    if (images.cols > count) convert(images.col_range(Range{j, j + 1} + count), imaginary.view());
    for (Index i = 0; i < images.rows; ++i) column(i, 0) = (column(i, 0) + Complex128{0, imaginary(i, 0)}) / scales_[j];
    convert(column.view(), result.view().col_range({j, j + 1}));
  }
  return result;
}

}  // namespace eigenstream
