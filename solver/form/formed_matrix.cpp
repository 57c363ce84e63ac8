#include "solver/form/formed_matrix.hpp"

#include <fmt/core.h>

#include <numeric>

#include "ooc/checkpoint/pause.hpp"
#include "ooc/core/error.hpp"
#include "ooc/device/cpu/lapack.hpp"
#include "ooc/io/entries.hpp"
#include "ooc/tiles/transfer.hpp"

namespace eigenstream {
namespace {

/// Of a block of data that one thread takes at a time.
constexpr Index data_block_entries = Index{1} << 16;
constexpr Index features_on_host = 256;

double power_near(double size) { return size > 0 ? std::ldexp(1.0, std::ilogb(size)) : 1; }

double total_of(std::span<const double> values) {
  return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L));
}

/// Has the threads call `find` for this worker's blocks of the data, and runs the steps that it returns in the blocks'
/// order, so that sums do not depend on the threads.
void for_each_data_block(Communicator& workers, Index samples, Index features, Grain grain,
                         const std::function<std::function<void()>(Range rows, Range cols)>& find) {
  const Index along = std::min<Index>(grain == Grain::rows ? features : samples, 4096);
  const Index height = grain == Grain::rows ? data_block_entries / along : along;
  const Index width = data_block_entries / height;
  const Index down = ceil_div(samples, height);
  const Index count = down * ceil_div(features, width);
  const Range mine{count * workers.rank() / workers.size(), count * (workers.rank() + 1) / workers.size()};
  FirstFailure failure;
#pragma omp parallel for ordered schedule(dynamic) if (mine.size() > 1)
  for (Index k = mine.begin; k < mine.end; ++k) {
    std::function<void()> step;
    failure.guard([&] {
      step = find(intersect(Range{0, height} + k % down * height, {0, samples}),
                  intersect(Range{0, width} + k / down * width, {0, features}));
    });
#pragma omp ordered
    failure.guard(step);
  }
  failure.rethrow();
}

}  // namespace

const FormedMatrix* as_formed(const Source& input) { return dynamic_cast<const FormedMatrix*>(&uninterrupted(input)); }

Formation FormedMatrix::formation_of(const MatrixInfo& data, const FormOptions& options) {
  return {options.recipe, options.of_columns ? data.rows : data.cols};
}

MatrixInfo FormedMatrix::describe(const MatrixInfo& data, const FormOptions& options) {
  if (data.rows < 1 || data.cols < 1)
    throw usage_error(fmt::format("{} is {} by {}", data.name, data.rows, data.cols), "give some data");
  const Index n = options.of_columns ? data.cols : data.rows;
  return {.name = data.name,
          .format = data.format,
          .rows = n,
          .cols = n,
          .type = data.type,
          .hermitian = true,
          .row_labels = options.of_columns ? std::vector<std::string>{} : data.row_labels,
          .storage = data.storage,
          .decoded = data.decoded};
}

FormedMatrix::FormedMatrix(Communicator& workers, const Source& data, const FormOptions& options,
                           ScalarType working_type)
    : data_(data),
      options_(options),
      info_(describe(data.info(), options)),
      genotypes_(options.recipe == Recipe::kinship ? &dynamic_cast<const Genotypes&>(data) : nullptr) {
  genotypes_ != nullptr ? survey_markers(workers) : survey_data(workers, working_type);
}

void FormedMatrix::survey_markers(Communicator& workers) {
  const Index markers = formation().features;
  const Range mine{markers * workers.rank() / workers.size(), markers * (workers.rank() + 1) / workers.size()};
  const auto counts_in = [&](Index marker) { return !options_.standardized || genotypes_->is_autosomal(marker); };
  Matrix<double> all(3, markers);
  FirstFailure failure;
#pragma omp parallel for schedule(dynamic, 64)
  for (Index marker = mine.begin; marker < mine.end; ++marker) {
    failure.guard([&] {
      if (!counts_in(marker)) return;
      const auto [two, one, none] = genotypes_->count(marker);
      all(0, marker) = static_cast<double>(two);
      all(1, marker) = static_cast<double>(one);
      all(2, marker) = static_cast<double>(none);
    });
  }
  failure.rethrow();
  workers.sum(all.data(), 3 * markers);

  levels_ = Matrix<double>(4, markers);
  long double squares = 0;
  for (Index marker = 0; marker < markers; ++marker) {
    const GenotypeCounts counts{std::llround(all(0, marker)), std::llround(all(1, marker)),
                                std::llround(all(2, marker))};
    ++(counts.varies() ? markers_.used : counts_in(marker) ? markers_.constant : markers_.off_autosomes);
    if (!counts.varies()) continue;
    markers_.missing += info_.rows - counts.two - counts.one - counts.none;
    const double mean = counts.mean();
    const double deviation = options_.standardized ? std::sqrt(mean * (1 - mean / 2)) : 1;
    for (const auto& [code, copies] : {std::pair{0, 2}, {2, 1}, {3, 0}}) {
      levels_(code, marker) = (copies - mean) / deviation;
      squares += all(2 - copies, marker) * abs2(levels_(code, marker));
    }
  }
  if (markers_.used == 0) {
    throw usage_error(fmt::format("no marker of {} varies among its {} sample(s){}", info_.name, info_.rows,
                                  markers_.off_autosomes > 0 ? ", beside those that are on no autosome" : ""),
                      markers_.off_autosomes > 0 ? "--kinship centered takes those too" : "keep more samples");
  }
  const auto used = static_cast<double>(markers_.used);
  const double factor = 1 / power_near(std::sqrt(static_cast<double>(squares / info_.rows) / used));
  for (double& level : std::span(levels_.data(), 4 * markers)) level *= factor / std::sqrt(used);
  scale_ = factor * factor;
  trace_ = static_cast<double>(squares) / used * scale_;
}

/// Finds the shifts, and then the square of each shifted sample.
template <Scalar T>
void FormedMatrix::survey_entries(Communicator& workers, std::vector<double>& squares) {
  const Index features = formation().features;
  const auto checked = [&](Range rows, Range cols) {
    Matrix<T> block(rows.size(), cols.size());
    read_wide(rows.begin, cols.begin, block.view());
    const T* begin = block.data();
    const Index bad =
        std::find_if_not(begin, begin + rows.size() * cols.size(), [](T x) { return is_finite(x); }) - begin;
    if (bad == rows.size() * cols.size()) return block;
    const Index sample = rows.begin + bad % rows.size();
    const Index feature = cols.begin + bad / rows.size();
    refuse_entry(data_.info(), scalar_cast<Complex128>(begin[bad]), options_.of_columns ? feature : sample,
                 options_.of_columns ? sample : feature);
  };
  if (options_.center || options_.recipe == Recipe::rbf) {
    std::vector<Complex128> means(features, Complex128{0});
    for_each_data_block(workers, info_.rows, features, prepared_grain(), [&](Range rows, Range cols) {
      const Matrix<T> block = checked(rows, cols);
      std::vector<T> sums(cols.size());
      for (Index j = 0; j < cols.size(); ++j) sums[j] = std::accumulate(&block(0, j), &block(0, j) + rows.size(), T{0});
      return [&means, cols, sums = std::move(sums)] {
        for (Index j = 0; j < cols.size(); ++j) means[cols.begin + j] += scalar_cast<Complex128>(sums[j]);
      };
    });
    workers.sum(means.data(), features);
    for (Complex128& mean : means) mean = mean / static_cast<double>(info_.rows);
    shifts_ = std::move(means);
  }
  for_each_data_block(workers, info_.rows, features, prepared_grain(), [&](Range rows, Range cols) {
    const Matrix<T> block = checked(rows, cols);
    std::vector<double> sums(rows.size());
    for (Index j = 0; j < cols.size(); ++j) {
      for (Index i = 0; i < rows.size(); ++i) sums[i] += abs2(block(i, j));
    }
    // A square that underflows must not pass for zero.
    if (sums.front() == 0 &&
        std::any_of(block.data(), &block(0, 0) + rows.size() * cols.size(), [](T x) { return x != T{0}; }))
      sums.front() = std::numeric_limits<double>::denorm_min();
    return [&squares, rows, sums = std::move(sums)] {
      for (Index i = 0; i < rows.size(); ++i) squares[rows.begin + i] += sums[i];
    };
  });
  workers.sum(squares.data(), info_.rows);
}

void FormedMatrix::survey_data(Communicator& workers, ScalarType working_type) {
  std::vector<double> squares(info_.rows);
  is_complex_type(info_.type) ? survey_entries<Complex128>(workers, squares) : survey_entries<double>(workers, squares);
  const double trace = total_of(squares);
  if (!(trace < 1e290) || (trace > 0 && trace < 1e-270)) {
    throw usage_error(fmt::format("the squares of the entries of {} are outside double precision's range", info_.name),
                      "multiply the data by a constant");
  }
  if (options_.recipe == Recipe::rbf) return prepare_kernel(std::move(squares), working_type);
  if (is_single(working_type) && trace > 0 && trace < 1e-30) {
    throw usage_error(fmt::format("the Gram matrix of {} is below single precision's range", info_.name),
                      "use --precision double");
  }
  factor_ = 1 / power_near(std::sqrt(trace / static_cast<double>(info_.rows)));
  scale_ = factor_ * factor_;
  trace_ = trace * scale_;
}

void FormedMatrix::prepare_kernel(std::vector<double> squares, ScalarType working_type) {
  const auto n = static_cast<double>(info_.rows);
  const double usual = options_.gamma * total_of(squares) / n;
  const double largest = options_.gamma * std::ranges::max(squares);
  const double limit = is_single(working_type) ? 1e30 : 1e250;
  if (largest > limit || (options_.center && usual > 0 && usual < 1 / limit)) {
    throw usage_error(
        fmt::format("--gamma times the squared distances in {} is outside the working precision's range", info_.name),
        "give a --gamma near 1 over a usual squared distance");
  }
  factor_ = power_near(std::sqrt(options_.gamma));
  for (double& square : squares) square *= factor_ * factor_;
  // From products, each entry is off by about so many roundings of itself. That may take a fifth of the bound.
  const double roundings = largest * (2 + std::sqrt(static_cast<double>(formation().features)) / 4);
  kernel_ = {.gamma = options_.gamma / (factor_ * factor_),
             .less_one = options_.center && usual < 0.5,
             .by_differences = roundings > 10 * std::sqrt(n),
             .squares = std::move(squares),
             .means = std::vector<double>(info_.rows)};
  // Data that the working type holds exactly would only be rounded by their shifts.
  if (kernel_.by_differences && (is_single(info_.type) || !is_single(working_type))) shifts_.clear();
  scale_ = kernel_.less_one ? 1 / power_near(usual) : 1;
  trace_ = kernel_.less_one ? 0 : n;
}

void FormedMatrix::subtract_means(std::span<const double> row_sums) {
  const auto n = static_cast<double>(info_.rows);
  const double total = total_of(row_sums) / n;
  for (Index i = 0; i < info_.rows; ++i) kernel_.means[i] = (row_sums[i] - total / 2) / n / scale_;
  trace_ -= total;
}

Grain FormedMatrix::prepared_grain() const {
  const Grain grain = data_.grain({0, data_.info().rows}, {0, data_.info().cols});
  return options_.of_columns ? transposed(grain) : grain;
}

template <Scalar T>
void FormedMatrix::read_wide(Index sample, Index feature, View<T> block) const {
  if (genotypes_ != nullptr) {
    std::vector<std::byte> packed(ceil_div(sample % 4 + block.rows, 4));
    for (Index j = 0; j < block.cols; ++j) {
      genotypes_->read_packed(sample - sample % 4, feature + j, packed);
      for (Index i = 0, k = sample % 4; i < block.rows; ++i, ++k)
        block(i, j) = levels_(std::to_integer<Index>(packed[k / 4] >> 2 * (k % 4)) & 3, feature + j);
    }
    return;
  }
  options_.of_columns ? data_.read_adjoint(sample, feature, block) : data_.read(sample, feature, block);
  for (Index j = 0; j < block.cols; ++j) {
    const T shift = shifts_.empty() ? T{0} : scalar_cast<T>(shifts_[feature + j]);
    for (Index i = 0; i < block.rows; ++i) block(i, j) = (block(i, j) - shift) * factor_;
  }
}

void FormedMatrix::read_prepared(Index sample, Index feature, AnyView block) const {
  const auto through = [&]<Scalar T>() {
    if (block.type == scalar_type<T>) return read_wide(sample, feature, block.as<T>());
    Matrix<T> wide(block.rows, block.cols);
    read_wide(sample, feature, wide.view());
    convert(wide.view(), block);
  };
  is_complex_type(info_.type) ? through.operator()<Complex128>() : through.operator()<double>();
}

template <Scalar T>
void FormedMatrix::form_on_host(Index row, Index col, View<T> block) const {
  const bool kernel = options_.recipe == Recipe::rbf;
  const Index depth = std::min(features_on_host, formation().features);
  Matrix<T> down(block.rows, depth);
  Matrix<T> across(block.cols, depth);
  for (const Range features : split({0, formation().features}, depth)) {
    const View<T> x = down.view().col_range({0, features.size()});
    const View<T> y = across.view().col_range({0, features.size()});
    read_wide(row, features.begin, x);
    read_wide(col, features.begin, y);
    if (!kernel) cpu::multiply_alone({Op::plain, Op::adjoint, 1 / scale_, x, y, 1, block});
    for (Index j = 0; kernel && j < block.cols; ++j) {
      for (Index k = 0; k < x.cols; ++k) {
        const T other = y(j, k);
        for (Index i = 0; i < block.rows; ++i) block(i, j) += abs2(x(i, k) - other);
      }
    }
  }
  for (Index j = 0; kernel && j < block.cols; ++j) {
    for (Index i = 0; i < block.rows; ++i) {
      const double power = -kernel_.gamma * real(block(i, j));
      block(i, j) =
          (kernel_.less_one ? std::expm1(power) : std::exp(power)) - (kernel_.means[row + i] + kernel_.means[col + j]);
    }
  }
}

void FormedMatrix::read(Index row, Index col, AnyView block) const {
  if (block.empty()) return;
  const auto through = [&]<Scalar T>() {
    Matrix<T> wide(block.rows, block.cols);
    form_on_host(row, col, wide.view());
    convert(wide.view(), block);
  };
  is_complex_type(info_.type) ? through.operator()<Complex128>() : through.operator()<double>();
}

}  // namespace eigenstream
