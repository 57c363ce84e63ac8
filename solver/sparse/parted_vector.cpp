#include "solver/sparse/parted_vector.hpp"

#include "ooc/tiles/transfer.hpp"

namespace eigenstream::sparse {

void PartedVector::allocate(Scheduler& scheduler, ScalarType type) {
  whole_.type = type;
  if (part_size_ == in_one_part) return;
  tiles_.clear();
  Sweep first_uses;
  for (const Range part : split({0, size()}, part_size_)) {
    const Tile& tile = tiles_.emplace_back(scheduler, part.size(), 1, type, Traffic::every_sweep);
    first_uses.push_back({{tile.use(Access::overwrite)}, [](Queue&) {}});
  }
  scheduler.run(first_uses);
}

void PartedVector::name_in(Task& task, Index part, Access access) const {
  if (!tiles_.empty()) task.tiles.push_back(tiles_.at(part).use(access));
}

AnyView PartedVector::from(Index first) const {
  const AnyView part = part_size_ == in_one_part ? whole_ : tiles_.at(first / part_size_).view();
  return part.row_range({first % part_size_, part.rows});
}

void PartedVector::put(Context& context, Index first, AnyConstView entries) const {
  sweep_parts(context, {first, first + entries.rows}, {{*this, Access::update}}, [&](Queue&, Range piece) {
    context.put(entries.row_range(piece - first), from(piece.begin).corner(piece.size(), 1));
  });
}

void PartedVector::get(Context& context, Index first, AnyView entries) const {
  sweep_parts(context, {first, first + entries.rows}, {{*this}}, [&](Queue&, Range piece) {
    context.get(from(piece.begin).corner(piece.size(), 1), entries.row_range(piece - first));
  });
}

void PartedVector::load(Context& context, Range entries, const std::function<void(Index, AnyView)>& make) const {
  sweep_parts(context, entries, {{*this, Access::update}}, [&](Queue& queue, Range part) {
    read_pieces_to_device(context, queue, from(part.begin).corner(part.size(), 1),
                          [&](Index first, Index, AnyView piece) { make(part.begin + first, piece); });
  });
}

void PartedVector::fill(Context& context, const std::function<double(Index)>& entry) const {
  sweep_parts(context, {0, size()}, {{*this, Access::overwrite}}, [&](Queue&, Range part) {
    read_to_device(context, from(part.begin), [&](Index first, Index, AnyView piece) {
      Matrix<double> entries(piece.rows, 1);
      for (Index i = 0; i < piece.rows; ++i) entries(i, 0) = entry(part.begin + first + i);
      convert(entries.view(), piece);
    });
  });
}

void sweep_parts(Context& context, Range entries, std::initializer_list<Operand> operands,
                 const std::function<void(Queue&, Range)>& work) {
  if (entries.empty()) return;
  const Index size = operands.begin()->vector.part_size();
  if (size == in_one_part) return work(context.compute(), entries);
  Sweep sweep;
  for (const Range part : split({round_down(entries.begin, size), entries.end}, size)) {
    Task task{{}, [&work, piece = intersect(part, entries)](Queue& queue) { work(queue, piece); }};
    for (const auto& [vector, access] : operands) vector.name_in(task, part.begin / size, access);
    sweep.push_back(std::move(task));
  }
  context.scheduler().run(sweep);
}

}  // namespace eigenstream::sparse
