#include "ooc/io/input/sample_columns.hpp"

#include <array>
#include <set>

#include "ooc/core/words.hpp"
#include "ooc/io/input/gallery.hpp"
#include "ooc/io/input/open.hpp"
#include "ooc/io/text/lines.hpp"
#include "ooc/io/text/octave.hpp"
#include "ooc/io/text/sample_names.hpp"
#include "ooc/io/text/text.hpp"

namespace eigenstream {
namespace {

/// The ids, the parents and the sex.
constexpr Index fam_label_columns = 5;

/// Lines that begin with a sample's name.
struct NamedLines {
  std::set<Index> samples;
  Index count = 0;

  /// Data that happen to be ids, like an intercept or an age, come again and again.
  bool are_labelled(Index possible) const {
    const Index distinct = std::ssize(samples);
    return distinct > std::max<Index>(2, possible / 2) && count - distinct <= distinct / 10;
  }
};

/// Empty where the table's own reader is to decide.
std::optional<Index> count_label_columns(const std::string& name, const MatrixInfo& samples) {
  if (to_lower(name).ends_with(".fam")) return fam_label_columns;
  if (samples.row_labels.empty()) return std::nullopt;
  const SampleNames names(samples);
  std::array<NamedLines, 2> by_words;
  Index lines = 0;
  LineReader reader(name);
  while (const auto line = reader.take_line()) {
    const auto words = first_words(line->text, by_words.size() + 1);
    if (words.empty()) continue;
    if (lines++ == 0 && plink_id_columns(line->text) > 0) return std::nullopt;
    for (std::size_t count = 1; count < words.size(); ++count) {
      if (const auto sample = names.find_unique(std::span(words).first(count))) {
        by_words[count - 1].samples.insert(*sample);
        ++by_words[count - 1].count;
      }
    }
  }
  for (const Index count : {2, 1}) {
    if (by_words[count - 1].are_labelled(std::min(lines, samples.rows))) return count;
  }
  return std::nullopt;
}

}  // namespace

std::unique_ptr<Source> open_sample_columns(const std::string& name, const MatrixInfo& samples, ReadOptions reading) {
  reading.hints = {};
  if (name.starts_with(gallery_prefix) || format_of(name, {}) != Format::text || is_octave_text(name))
    return open_source(name, reading);
  reading.hints.label_columns = count_label_columns(name, samples);
  try {
    return open_text(name, reading, TableOf::samples);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(" --") == std::string_view::npos) throw;
    throw Error(error.code(), error.what(),
                "here those options describe the main input, so give them to eigenstream convert, and use its result");
  }
}

}  // namespace eigenstream
