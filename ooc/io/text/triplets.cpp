#include "ooc/io/text/triplets.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <limits>

#include "ooc/core/number.hpp"
#include "ooc/core/words.hpp"
#include "ooc/io/dense.hpp"
#include "ooc/io/lazy.hpp"
#include "ooc/io/scattered.hpp"
#include "ooc/io/text/lines.hpp"

namespace eigenstream {
namespace {

/// Exactly so many numbers, with blanks, a comma or a semicolon between them.
template <std::size_t count>
std::optional<std::array<double, count>> parse_fields(std::string_view text) {
  std::array<double, count> fields{};
  for (double& field : fields) {
    text = trim(text);
    if (!take_number(text, field)) return std::nullopt;
    const bool apart = text.empty() || is_blank(text.front());
    text = trim(text);
    if (text.starts_with(',') || text.starts_with(';')) {
      text.remove_prefix(1);
    } else if (!apart) {
      return std::nullopt;
    }
  }
  return trim(text).empty() ? std::optional(fields) : std::nullopt;
}

/// MATLAB's save -ascii and NumPy's savetxt write indices as 1.0e+00.
bool is_index(double number) {
  return number >= 1 && number <= std::numeric_limits<std::int32_t>::max() && number == std::floor(number);
}

class TripletFile {
 public:
  using Entry = ScatteredSource::Entry;

  TripletFile(const std::filesystem::path& path, ReadOptions options) : name_(path), options_(std::move(options)) {
    const std::vector<Index>& shape = options_.hints.shape;
    if (!shape.empty() && shape.size() != 2) throw usage_error("--shape must give the rows and columns of " + name_);
    header_lines_ = options_.hints.header_lines.value_or(0);
    LineReader reader(name_);
    auto line = reader.take_line();
    while (line && !has_entry(*line)) line = reader.take_line();
    if (!line || options_.hints.header_lines) return;
    if (line->text.find_first_of("0123456789") == std::string_view::npos) header_lines_ = line->number;
  }

  /// The first pass.
  MatrixInfo survey(std::optional<Index> promised) {
    FileLayout layout{.part = options_.hints.packed};
    std::optional<Entry> first;
    bool below = false;
    bool above = false;
    for_each_chunk([&](std::span<const Entry> entries) {
      for (const Entry& entry : entries) {
        if (!first) first = entry;
        layout.rows = std::max(layout.rows, entry.row + Index{1});
        layout.cols = std::max(layout.cols, entry.col + Index{1});
        below = below || entry.row > entry.col;
        above = above || entry.row < entry.col;
        ++count_;
      }
    });
    if (promised && promised != count_) {
      throw usage_error(fmt::format("the header of {} promises {} entries, and it holds {}", name_, *promised, count_),
                        "copy or save the file again");
    }
    if (first && count_ > 1 && !options_.hints.header_lines && first->row + 1 == layout.rows &&
        first->col + 1 == layout.cols && first->value.re == static_cast<double>(count_ - 1)) {
      throw usage_error(
          fmt::format("the first entry of {} may give its rows, columns and number of entries", name_),
          "give --header-lines with that line's number if it does, or --header-lines 0 if it is an entry");
    }
    if (layout.part != Part::whole) layout.rows = layout.cols = std::max(layout.rows, layout.cols);
    if (const auto& shape = options_.hints.shape; !shape.empty())
      std::tie(layout.rows, layout.cols) = std::pair(shape[0], shape[1]);
    if (layout.rows == 0) throw usage_error(name_ + " holds no entries");

    MatrixInfo info = describe(name_, "triplets", layout);
    info.storage = fmt::format("{} entries with their coordinates", count_);
    info.decoded = ScatteredSource::plan(count_, options_);
    info.sparse = true;
    info.listed = count_ * (info.hermitian ? 2 : 1);
    if (options_.log) {
      const bool triangle = !promised && layout.part == Part::whole && layout.rows == layout.cols && below != above;
      options_.log(fmt::format(
          "{}: {} entries of a {} x {} matrix{}{}", name_, count_, info.rows, info.cols,
          header_lines_ > 0 ? fmt::format(", after a header that ends at line {}", header_lines_) : "",
          triangle ? fmt::format("; all lie in one triangle, and the other is zero unless you give --packed {}",
                                 below ? "lower" : "upper")
                   : ""));
    }
    return info;
  }

  /// The second pass.
  std::unique_ptr<Source> load(const MatrixInfo& info) const {
    const bool mirrored = options_.hints.packed != Part::whole;
    auto source =
        std::make_unique<ScatteredSource>(info, mirrored ? std::optional(Symmetry::symmetric) : std::nullopt, options_);
    const auto outside = [&](const Entry& entry) { return entry.row >= info.rows || entry.col >= info.cols; };
    Index count = 0;
    for_each_chunk([&](std::span<const Entry> entries) {
      if (std::ranges::any_of(entries, outside)) throw usage_error(name_ + " changed while it was read");
      source->add(entries);
      count += std::ssize(entries);
    });
    if (count != count_) throw usage_error(name_ + " changed while it was read");
    source->finish();
    return source;
  }

 private:
  bool has_entry(const Line& line) const {
    const std::string_view text = trim(line.text);
    return line.number > header_lines_ && !text.empty() && !text.starts_with('#') && !text.starts_with('%');
  }

  void for_each_chunk(const std::function<void(std::span<const Entry>)>& visit) const {
    LineReader reader(name_, chunk_bytes_for(options_));
    parse_chunks(reader, options_.threads, [&](Chunk& chunk) {
      std::vector<Entry> entries;
      while (const auto line = chunk.take_line()) {
        if (has_entry(*line)) entries.push_back(parse(*line));
      }
      return [&visit, entries = std::move(entries)] { visit(entries); };
    });
  }

  Entry parse(const Line& line) const {
    const auto refusal = [&](const std::string& cause, const std::string& fix) {
      return line_error(name_, line.number, quote(line.text) + cause, fix);
    };
    const auto fields = parse_fields<3>(line.text);
    if (!fields) {
      throw refusal(" is not of the form ROW COLUMN VALUE",
                    "correct the line, or skip it with --header-lines; values are real and take a decimal point");
    }
    const auto [row, col, value] = *fields;
    if (!is_index(row) || !is_index(col)) {
      throw refusal(" does not begin with a row and a column", "they are whole numbers, counted from 1");
    }
    const Entry entry{static_cast<std::int32_t>(row) - 1, static_cast<std::int32_t>(col) - 1, {value, 0}};
    const Hints& hints = options_.hints;
    if (!hints.shape.empty() && (entry.row >= hints.shape[0] || entry.col >= hints.shape[1])) {
      throw refusal(fmt::format(" is outside the {} x {} matrix", hints.shape[0], hints.shape[1]), {});
    }
    if ((hints.packed == Part::lower && row < col) || (hints.packed == Part::upper && row > col)) {
      throw refusal(" is outside the triangle that --packed names", "name the other one, or leave the option out");
    }
    return entry;
  }

  std::string name_;
  ReadOptions options_;
  Index header_lines_ = 0;
  Index count_ = 0;
};

/// The third line begins with a type such as RSA, and the fourth with a Fortran format.
bool is_harwell_boeing(const std::vector<std::string_view>& lines) {
  if (lines.size() < 4 || !trim(lines[3]).starts_with('(')) return false;
  std::string_view third = lines[2];
  const std::string type = to_lower(take_word(third));
  return type.size() == 3 && type.find_first_of("rcpiq") == 0 && type.find_first_of("ae", 2) == 2;
}

/// Node, degree of freedom, node, degree of freedom and value, from a place on the diagonal.
bool is_abaqus(const std::vector<std::string_view>& lines) {
  if (lines.size() < 3) return false;
  const auto first = parse_fields<5>(lines[0]);
  if (!first || (*first)[0] != (*first)[2] || (*first)[1] != (*first)[3]) return false;
  // The last line may be cut short.
  return std::all_of(lines.begin(), lines.end() - 1, [](std::string_view line) {
    const auto fields = parse_fields<5>(line);
    const auto point = line.find('.');
    return fields && is_index((*fields)[1]) && is_index((*fields)[3]) && point != std::string_view::npos &&
           point > line.find_last_of(" ,", line.find_last_not_of(" \r"));
  });
}

}  // namespace

std::unique_ptr<Source> open_triplets(const std::filesystem::path& path, const ReadOptions& options,
                                      std::optional<Index> promised) {
  TripletFile file(path, options);
  const MatrixInfo info = file.survey(promised);
  return std::make_unique<LazySource>(info, [file, info] { return file.load(info); });
}

void refuse_other_sparse_text(const std::string& name, std::string_view head) {
  const auto lines = split_at(head, '\n');
  if (is_harwell_boeing(lines)) {
    throw usage_error(name + " is a Harwell-Boeing or Rutherford-Boeing file, which is not read",
                      "convert it with scipy.io.mmwrite(NEW, scipy.io.hb_read(FILE)), or get its Matrix Market form");
  }
  if (is_abaqus(lines)) {
    throw usage_error(name + " lists entries by node and degree of freedom, as Abaqus does, which is not read",
                      "write it with *MATRIX OUTPUT, FORMAT=COORDINATE and give --input-format triplets, or give "
                      "--input-format text if it is a table");
  }
}

}  // namespace eigenstream
