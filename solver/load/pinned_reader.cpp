#include "solver/load/pinned_reader.hpp"

#include <numeric>

#include "ooc/device/launch.hpp"
#include "solver/load/general_reader.hpp"
#include "solver/load/survey_kernel.hpp"

namespace eigenstream {
namespace {

/// With this many points for each of the matrix's columns, the survey takes far less time than the copies.
constexpr Index points_per_column = 2;
constexpr Index most_points_down = 128;

/// A small Hermitian matrix is one block, whose survey hides behind no copy.
Index survey_points(const ProblemSize& problem, Index mirror_entries) {
  return std::max(points_per_column * problem.n, std::min<Index>(mirror_entries / 64, 8192));
}

View<double> side_by_side(const Stack<double>& tallies) {
  return {tallies.first.data, tallies.first.rows, tallies.first.cols * tallies.count, tallies.first.ld};
}

}  // namespace

SurveyBuffers::SurveyBuffers(Layout& layout, const ProblemSize& problem, Index mirror_entries)
    : tallies(layout.take<double>(std::min(problem.rows(), most_points_down),
                                  ceil_div(survey_points(problem, mirror_entries), most_points_down),
                                  kernels::tally_count)),
      mirror(layout.take(mirror_entries, 1, problem.type)) {}

bool PinnedReader::takes(Context& context, const Source& input, const ProblemSize& problem) {
  if (const auto resident = resident_on(context.resources(), input)) return resident.stored.type == problem.type;
  // A CPU gains nothing, but its checking mode stands in for a GPU.
  if (context.resources().kind == DeviceKind::cpu && !context.resources().checking_seed) return false;
  const AnyConstView all = input.entries();
  return all.data != nullptr && all.type == problem.type && all.rows >= all.cols &&
         context.device().is_pinned(all.data) &&
         context.device().is_pinned(all({all.rows - 1, all.rows}, {all.cols - 1, all.cols}).data);
}

PinnedReader::PinnedReader(Context& context, Queue& queue, const Source& input, std::optional<Triangle> triangle,
                           const SurveyBuffers& buffers)
    : context_(context),
      queue_(queue),
      info_(input.info()),
      entries_(input.entries()),
      resident_(resident_on(context.resources(), input)),
      triangle_(triangle),
      buffers_(buffers) {
  fill_zero(queue, AnyView(side_by_side(buffers.tallies)));
}

void PinnedReader::read(Index row, Index col, AnyView block) {
  const Range cols{col, col + block.cols};
  const Range square{0, triangle_ && row == col ? block.cols : 0};
  const Range fetched = triangle_ == Triangle::upper ? square : Range{0, block.rows};
  fetch(fetched + row, cols, block.row_range(fetched));
  if (!square.empty()) survey(block.row_range(square), block.row_range(square));
  const Range rest{square.end, block.rows};
  if (!triangle_ || triangle_ == Triangle::lower) return survey(block.row_range(rest), {});
  for (const Range rows : split(rest, buffers_.mirror.rows / block.cols)) {
    const AnyView mirror{buffers_.mirror.data, block.cols, rows.size(), block.cols, block.type};
    fetch(cols, rows + row, mirror);
    survey(block.row_range(rows), mirror);
  }
}

void PinnedReader::fetch(Range rows, Range cols, AnyView to) const {
  if (!resident_) return context_.upload(queue_, entries_(rows, cols), to);
  if (resident_.transposed == is_wide(info_)) {
    queue_.copy(resident_.stored(rows, cols), to);
  } else {
    copy_adjoint(queue_, resident_.stored(cols, rows), to);
  }
  if (resident_.transposed) conjugate(queue_, to);
}

void PinnedReader::survey(AnyView block, AnyView mirror) const {
  using kernels::Trust;
  const Trust trust = !triangle_ ? Trust::all : *triangle_ == Triangle::upper ? Trust::upper : Trust::lower;
  const View<double> points = buffers_.tallies.first;
  dispatch(block.type, [&]<Scalar T>() {
    launch(
        queue_, {points.rows, points.cols},
        kernels::SurveyBlock<T>{block.as<T>(), mirror.as<T>(), trust, triangle_ == Triangle::both, buffers_.tallies});
  });
}

PinnedReader::Findings PinnedReader::findings() const {
  const View<double> all = side_by_side(buffers_.tallies);
  Matrix<double> tallies(all.rows, all.cols);
  context_.download(queue_, all, tallies.view());
  queue_.synchronize();
  const Index points = all.rows * buffers_.tallies.first.cols;
  const auto of = [&](kernels::Tally which) { return std::span(tallies.data() + which * points, points); };
  const auto sum = [&](kernels::Tally which) {
    return static_cast<double>(std::accumulate(of(which).begin(), of(which).end(), 0.0L));
  };
  return {std::ranges::max(of(kernels::largest_entry)), sum(kernels::sum_of_squares),
          std::ranges::max(of(kernels::largest_asymmetry)), sum(kernels::sum_of_diagonal)};
}

std::optional<Invariants> PinnedReader::finish() const {
  Communicator& workers = context_.workers();
  const Findings own = findings();
  const Findings all{workers.max(own.largest), workers.sum(own.squares), workers.max(own.asymmetry),
                     workers.sum(own.trace)};
  const ScalarType type = buffers_.mirror.type;
  if (!all.exact() || all.asymmetry > allowed_asymmetry(info_, type, all.largest)) return std::nullopt;
  const double scale = scale_for(all.largest, type);
  return Invariants{scale, all.trace * scale, std::sqrt(all.squares) * scale};
}

}  // namespace eigenstream
