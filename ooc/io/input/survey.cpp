#include "ooc/io/input/survey.hpp"

#include <algorithm>

#include "ooc/io/entries.hpp"
#include "ooc/io/slabs.hpp"

namespace eigenstream {
namespace {

void note_non_finite(Survey& survey, Place first, Index count) {
  if (count > 0 && (survey.non_finite == 0 || first < survey.first_non_finite)) survey.first_non_finite = first;
  survey.non_finite += count;
}

void note_asymmetry(Survey& survey, Place place, double size) {
  if (size > survey.asymmetry || (size == survey.asymmetry && place < survey.most_asymmetric)) {
    survey.asymmetry = size;
    survey.most_asymmetric = place;
  }
}

void merge(Survey& total, const Survey& part) {
  total.norm = std::hypot(total.norm, part.norm);
  total.largest = std::max(total.largest, part.largest);
  total.nonzero += part.nonzero;
  note_non_finite(total, part.first_non_finite, part.non_finite);
  note_asymmetry(total, part.most_asymmetric, part.asymmetry);
}

/// Adds entries to a survey. Squares are summed at the scale of the largest, so none overflows.
class EntryTally {
 public:
  template <Scalar T>
  void add(Place place, T entry) {
    if (entry == T{0}) return;
    ++part_.nonzero;
    if (!is_finite(entry)) return note_non_finite(part_, place, 1);
    const double size = magnitude(entry);
    if (size > part_.largest) {
      squares_ *= abs2(part_.largest / size);
      part_.largest = size;
    }
    squares_ += abs2(size / part_.largest);
  }

  void merge_into(Survey& total) {
    part_.norm = part_.largest * std::sqrt(squares_);
    merge(total, part_);
  }

 private:
  Survey part_;
  double squares_ = 0;
};

template <Scalar T>
void compare_with_mirror(Survey& total, Place place, T entry, T mirror) {
  if (entry == conj(mirror) || !is_finite(entry) || !is_finite(mirror)) return;
  note_asymmetry(total, place, magnitude(entry - conj(mirror)));
}

/// Reads a block and adds its entries to `total`.
template <Scalar T>
Matrix<T> survey_block(const Source& source, Range rows, Range cols, Survey& total) {
  Matrix<T> block(rows.size(), cols.size());
  source.read(rows.begin, cols.begin, block.view());
  EntryTally tally;
  for (Index j = 0; j < block.cols(); ++j) {
    for (Index i = 0; i < block.rows(); ++i) tally.add({cols.begin + j, rows.begin + i}, block(i, j));
  }
  tally.merge_into(total);
  return block;
}

/// A block of a square matrix, on or below the diagonal, with its mirror block.
template <Scalar T>
void survey_pair(const Source& source, Range rows, Range cols, Survey& total) {
  const Matrix<T> block = survey_block<T>(source, rows, cols, total);
  const Matrix<T> mirror = rows == cols ? block : survey_block<T>(source, cols, rows, total);
  for (Index j = 0; j < block.cols(); ++j) {
    for (Index i = rows == cols ? j : 0; i < block.rows(); ++i) {
      compare_with_mirror(total, {cols.begin + j, rows.begin + i}, block(i, j), mirror(j, i));
    }
  }
}

template <Scalar T>
Survey survey_as(const Source& source, int threads, Index host_bytes) {
  const MatrixInfo& info = source.info();
  const bool square = info.rows == info.cols;
  Index side = 504;  // not a power of two, with which a mirror block's row would share one cache set
  while (side > 64 && 3 * side * side * Index{sizeof(T)} * threads > host_bytes) side /= 2;
  Survey total;
  for (const Range cols : split({0, info.cols}, side)) {
    const auto blocks = split({square ? cols.begin : 0, info.rows}, side);
    std::vector<Survey> parts(blocks.size());
    run_in_parallel(threads, std::ssize(blocks), [&](Index k) {
      if (square) {
        survey_pair<T>(source, blocks[k], cols, parts[k]);
      } else {
        survey_block<T>(source, blocks[k], cols, parts[k]);
      }
    });
    for (const Survey& part : parts) merge(total, part);
  }
  return total;
}

/// Sorts a block's entries, with those of its mirror block if the matrix is square. Where they are more than the budget
/// holds, it takes the block's quarters in turn.
class SparseSurvey {
 public:
  SparseSurvey(const Source& source, Index host_bytes)
      : source_(source),
        square_(source.info().rows == source.info().cols),
        capacity_(std::max<Index>(host_bytes / (4 * Index{sizeof(Listed)}), 1024)) {}

  void add(Range rows, Range cols, Survey& total) {
    if (rows.empty() || cols.empty() || (square_ && rows.end <= cols.begin)) return;
    if (gather(rows, cols)) return tally(total);
    if (rows.size() * cols.size() <= capacity_) {
      listed_ = std::vector<Listed>();
      if (square_) return survey_pair<Complex128>(source_, rows, cols, total);
      survey_block<Complex128>(source_, rows, cols, total);
      return;
    }
    for (const Range across : split(cols, ceil_div(cols.size(), 2))) {
      for (const Range down : split(rows, ceil_div(rows.size(), 2))) add(down, across, total);
    }
  }

 private:
  struct Listed {
    Place place;  ///< of a square matrix: on or below the diagonal
    bool mirrored;
    Complex128 value;
  };

  bool gather(Range rows, Range cols) {
    listed_.clear();
    Index count = 0;
    const auto keep = [&](Index i, Index j, Complex128 value) {
      const bool mirrored = square_ && i < j;
      if (++count <= capacity_) listed_.push_back({mirrored ? Place{i, j} : Place{j, i}, mirrored, value});
    };
    source_.read_entries(rows, cols, keep);
    if (square_ && rows != cols && count <= capacity_) source_.read_entries(cols, rows, keep);
    return count <= capacity_;
  }

  void tally(Survey& total) {
    std::ranges::stable_sort(listed_, {}, &Listed::place);
    EntryTally sizes;
    for (auto next = listed_.begin(); next != listed_.end();) {
      const Place place = next->place;
      Complex128 entry{0};
      Complex128 mirror{0};
      for (; next != listed_.end() && next->place == place; ++next) (next->mirrored ? mirror : entry) += next->value;
      sizes.add(place, entry);
      sizes.add({place.row, place.col}, mirror);
      if (square_) compare_with_mirror(total, place, entry, place.row == place.col ? entry : mirror);
    }
    sizes.merge_into(total);
  }

  const Source& source_;
  bool square_;
  Index capacity_;
  std::vector<Listed> listed_;
};

}  // namespace

Survey survey(const Source& source, int threads, Index host_bytes) {
  if (const MatrixInfo& info = source.info(); info.sparse) {
    Survey total;
    SparseSurvey(source, host_bytes).add({0, info.rows}, {0, info.cols}, total);
    return total;
  }
  return is_complex_type(source.info().type) ? survey_as<Complex128>(source, threads, host_bytes)
                                             : survey_as<double>(source, threads, host_bytes);
}

}  // namespace eigenstream
