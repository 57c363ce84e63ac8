#include "solver/sparse/tiled_rows.hpp"

#include <fmt/core.h>

#include "ooc/core/pages.hpp"
#include "ooc/core/units.hpp"
#include "ooc/tiles/put_items.hpp"
#include "solver/sparse/run_rows.hpp"

namespace eigenstream::sparse {
namespace {

/// In host memory, beside the tile's image: the rows as read, and for a preconditioner as many again.
constexpr Index host_bytes_of_entry = 2 * sizeof(HostRows::Entry);
constexpr Index host_bytes_of_row = 64;

/// On the device: room for the further arrays of an incomplete factorization, and for their alignment.
constexpr Index spare_bytes_of_row = 24;
constexpr Index spare_bytes_of_strip = 8 * arena_alignment;

std::span<std::byte> bytes_of(AnyView tile) { return {tile.data, narrow<std::size_t>(tile.rows * size_of(tile.type))}; }

Tile strip_tile(Scheduler& scheduler, Index bytes) {
  constexpr ScalarType unit = ScalarType::float64;
  return {scheduler, bytes / size_of(unit), 1, unit, Traffic::written_once};
}

struct StripArrays {
  StripArrays(Layout& layout, const StripShape& shape, Index couplings, ScalarType type)
      : strip(shape.carve(layout, type)),
        rows(layout.take<std::int32_t>(couplings, 1).data),
        cols(layout.take<std::int32_t>(couplings, 1).data),
        values(layout.take(couplings, 1, type)) {}

  Strip strip;
  std::int32_t* rows;  ///< these three are of the couplings
  std::int32_t* cols;
  AnyView values;
};

}  // namespace

StripMaker::StripMaker(Context& context, const Survey& survey, Index part_size, SumScratch* scratch)
    : context_(context),
      survey_(survey),
      part_size_(part_size),
      scratch_(scratch),
      host_bytes_(context.spare_host_bytes() / 3) {
  context.withhold_host_bytes(host_bytes_);
}

bool StripMaker::streams(Index bytes) const {
  return context_.workers().max(streams_vectors() || bytes > context_.scheduler().cache_bytes() ? 1 : 0) > 0;
}

StripMaker::Cut StripMaker::cut(RowFormat format, std::span<const std::int32_t> lengths, ScalarType type) const {
  const Index device_bytes = context_.scheduler().cache_bytes() / tiles_in_flight;
  const auto fits = [&](const GrowingShape& growing) {
    const StripShape shape = growing.shape();
    if (shape.padded + shape.tail > StripShape::most_entries) return false;
    const Index most_couplings = streams_vectors() ? growing.entries() : 0;
    const Index bytes =
        measure<StripArrays>(shape, most_couplings, type) + shape.rows * spare_bytes_of_row + spare_bytes_of_strip;
    const Index beside = growing.entries() * host_bytes_of_entry + most_couplings * Index{sizeof(Coupling)} +
                         shape.rows * host_bytes_of_row;
    return bytes <= device_bytes && bytes + beside <= host_bytes_;
  };
  Cut result;
  for (Index begin = 0; begin < std::ssize(lengths);) {
    GrowingShape growing(format);
    Index end = begin;
    const Index limit = std::min(std::ssize(lengths), round_down(begin, part_size_) + part_size_);
    constexpr Index longest_stride = 1 << 12;
    for (Index stride = longest_stride * survey_.alignment; stride >= survey_.alignment && end < limit;) {
      const auto more = lengths.subspan(end, std::min(stride, limit - end));
      GrowingShape longer = growing;
      longer.add(more);
      if (fits(longer)) {
        growing = longer;
        end += std::ssize(more);
      } else {
        stride /= 2;
      }
    }
    if (end == begin) return {.fits = false};
    result.strips.push_back({std::exchange(begin, end), end});
    result.bytes += growing.shape().bytes(type);
    result.stored += growing.shape().padded + growing.shape().tail;
  }
  return result;
}

std::vector<Range> StripMaker::strips(RowFormat format, std::span<const std::int32_t> lengths, ScalarType type) const {
  Cut result = cut(format, lengths, type);
  if (result.fits) return std::move(result.strips);
  throw usage_error(fmt::format("the budgets leave {} of device memory and {} of host memory for the rows of {}, too "
                                "little for its longest, of {} entries",
                                format_bytes(context_.scheduler().cache_bytes()), format_bytes(host_bytes_),
                                survey_.source.info().name, std::ranges::max(lengths)),
                    "raise --device-memory or --host-memory");
}

const HostRows& StripMaker::rows(Range range) {
  if (range != cached_range_) {
    cached_ = {};
    cached_ = read_rows(survey_, range);
    cached_range_ = range;
  }
  return cached_;
}

Tile StripMaker::make_tile(Index bytes, Index beside, const std::function<void(Layout&)>& fill) {
  context_.count_host_bytes(bytes + beside + cached_.bytes());
  const Pages pages(bytes);
  const auto image = pages.bytes().first(bytes);
  Layout layout(image);
  fill(layout);
  Tile tile = strip_tile(context_.scheduler(), bytes);
  context_.scheduler().run(
      Task{{tile.use(Access::overwrite)}, [&](Queue&) { put_bytes(context_, image, bytes_of(tile.view())); }});
  return tile;
}

Tile StripMaker::build_tile(Index bytes, Index beside, const std::function<void(Layout&, std::span<std::byte>)>& fill) {
  context_.count_host_bytes(beside + cached_.bytes());
  Scheduler& scheduler = context_.scheduler();
  const Index room = std::min(context_.staging().slot_bytes(), scheduler.cache_bytes() / tiles_in_flight);
  Tile tile = strip_tile(scheduler, bytes);
  const Tile mailbox = strip_tile(scheduler, round_down(room, arena_alignment));
  scheduler.run(Task{{tile.use(Access::overwrite), mailbox.use(Access::overwrite)}, [&](Queue&) {
                       Layout layout = layout_of(tile);
                       fill(layout, bytes_of(mailbox.view()));
                     }});
  return tile;
}

Layout layout_of(const Tile& tile) { return Layout(bytes_of(tile.view())); }

Task strip_task(const Tile& tile, Range strip, const PartedVector& in, const PartedVector& out,
                std::function<void(Queue&)> enqueue) {
  Task task{{tile.use(Access::read)}, std::move(enqueue)};
  const Index size = in.part_size();
  in.name_in(task, strip.begin / size);
  out.name_in(task, strip.begin / size, strip.begin % size == 0 ? Access::overwrite : Access::update);
  return task;
}

void run_repeated(Context& context, const Sweep& sweep) {
  std::vector<TileId> next;
  next.reserve(sweep.size());
  for (const Task& task : sweep) next.push_back(task.tiles.front().tile);
  context.scheduler().run(sweep, next);
}

TiledRows::TiledRows(StripMaker& maker, Storage storage, ScalarType type)
    : TiledRows(maker, format_for(storage, maker.survey().lengths), type, maker.survey().lengths, {}) {}

TiledRows::TiledRows(StripMaker& maker, RowFormat format, ScalarType type, std::span<const std::int32_t> lengths,
                     const std::function<HostRows(const HostRows&, Range)>& derive)
    : maker_(maker), type_(type) {
  const Survey& survey = maker.survey();
  for (const Range strip : maker.strips(format, lengths, type)) {
    if (derive || maker.streams_vectors()) {
      HostRows rows = derive ? derive(maker.rows(strip), strip) : maker.rows(strip);
      const Index beside = rows.bytes();
      const auto couplings = take_couplings(rows, strip.begin / maker.part_size(), maker.part_size());
      add_strip(strip, format, supply_of(rows, rows.lengths()), couplings, beside);
    } else if (survey.source.compressed_rows() != nullptr) {
      add_strip(strip, format, supply_of(survey, strip), {}, 0);
    } else {
      const HostRows& rows = maker.rows(strip);
      add_strip(strip, format, supply_of(rows, rows.lengths()), {}, 0);
    }
  }
}

TiledRows::TiledRows(const TiledRows& wide, ScalarType type) : maker_(wide.maker_), type_(type) {
  Scheduler& scheduler = maker_.context().scheduler();
  for (const StoredStrip& given : wide.strips_) {
    const Index bytes = measure<StripArrays>(given.shape, 0, type);
    StoredStrip stored{given.rows, given.shape};
    stored.tile = strip_tile(scheduler, bytes);
    scheduler.run(Task{{given.tile.use(Access::read), stored.tile.use(Access::overwrite)}, [&](Queue& queue) {
                         Layout from = layout_of(given.tile);
                         Layout to = layout_of(stored.tile);
                         round_strip(queue, given.shape, given.shape.carve(from, wide.type_),
                                     given.shape.carve(to, type), type);
                       }});
    bytes_ += bytes;
    strips_.push_back(std::move(stored));
  }
}

void TiledRows::add_strip(Range strip, RowFormat format, const RowSupply& rows, const std::vector<Coupling>& couplings,
                          Index beside) {
  Context& context = maker_.context();
  const Index part_size = maker_.part_size();
  const Index count = std::ssize(couplings);
  GrowingShape growing(format);
  growing.add(rows.lengths);
  StoredStrip stored{strip, growing.shape(), count};
  std::vector<std::int32_t> coupled_rows(count);
  std::vector<std::int32_t> coupled_cols(count);
  std::vector<std::byte> coupled_values(count * size_of(type_));
  for (Index k = 0; k < count; ++k) {
    const Coupling& entry = couplings[k];
    const Index part = entry.col / part_size;
    if (k == 0 || stored.couplings.back().first != part) stored.couplings.emplace_back(part, Range{k, k});
    ++stored.couplings.back().second.end;
    coupled_rows[k] = entry.row;
    coupled_cols[k] = narrow(entry.col % part_size);
    convert(View<const Complex128>{&entry.value, 1, 1},
            column_in(std::span(coupled_values), type_).row_range({k, k + 1}));
  }
  const auto fill = [&](Layout& layout, std::span<std::byte> mailbox) {
    const StripArrays arrays(layout, stored.shape, count, type_);
    pack_strip(context, rows, strip.begin % part_size, arrays.strip, type_, mailbox);
    put_items<std::int32_t>(context, coupled_rows, arrays.rows);
    put_items<std::int32_t>(context, coupled_cols, arrays.cols);
    put_bytes(context, coupled_values, bytes_of(arrays.values));
  };
  const Index bytes = measure<StripArrays>(stored.shape, count, type_);
  stored.tile = maker_.build_tile(bytes, beside + 2 * count * Index{sizeof(Coupling)}, fill);
  bytes_ += bytes;
  strips_.push_back(std::move(stored));
}

void TiledRows::for_each_strip(const std::function<void(Queue&, Range, const Strip&)>& work) const {
  Sweep sweep;
  for (const StoredStrip& stored : strips_) {
    sweep.push_back({{stored.tile.use(Access::read)}, [&](Queue& queue) {
                       Layout layout = layout_of(stored.tile);
                       work(queue, stored.rows, stored.shape.carve(layout, type_));
                     }});
  }
  run_repeated(maker_.context(), sweep);
}

void TiledRows::multiply(const PartedVector& in, const PartedVector& out, Gate gate, double* total) const {
  const Index part_size = maker_.part_size();
  const auto arrays_of = [&](const StoredStrip& stored) {
    Layout layout = layout_of(stored.tile);
    return StripArrays(layout, stored.shape, stored.coupling_count, in.type());
  };
  const auto multiply_own = [&](Queue& queue, const StoredStrip& stored) {
    const Index first = round_down(stored.rows.begin, part_size);
    dispatch(in.type(), [&]<Scalar T>() {
      run_rows(queue, maker_.launch(stored.rows.size(), gate, {total}),
               MultiplyStrip<T>{{},
                                arrays_of(stored).strip,
                                in.at<T>(first),
                                {in.at<T>(stored.rows.begin), out.at<T>(stored.rows.begin)}});
    });
  };
  const auto add_couplings = [&](Queue& queue, const StoredStrip& stored, Index part, Range entries) {
    const StripArrays arrays = arrays_of(stored);
    dispatch(in.type(), [&]<Scalar T>() {
      run_rows(queue, maker_.launch(entries.size(), gate, {total}),
               AddCouplings<T>{{},
                               arrays.rows + entries.begin,
                               arrays.cols + entries.begin,
                               arrays.values.as<T>().data + entries.begin,
                               entries.size(),
                               in.at<T>(part * part_size),
                               in.at<T>(stored.rows.begin),
                               out.at<T>(stored.rows.begin)});
    });
  };
  Sweep sweep;
  for (const StoredStrip& stored : strips_) {
    sweep.push_back(strip_task(stored.tile, stored.rows, in, out, [&](Queue& queue) { multiply_own(queue, stored); }));
    for (const auto& other : stored.couplings) {
      Task task{{stored.tile.use(Access::read)},
                [&](Queue& queue) { add_couplings(queue, stored, other.first, other.second); }};
      in.name_in(task, other.first);
      in.name_in(task, stored.rows.begin / part_size);
      out.name_in(task, stored.rows.begin / part_size, Access::update);
      sweep.push_back(std::move(task));
    }
  }
  run_repeated(maker_.context(), sweep);
}

}  // namespace eigenstream::sparse
