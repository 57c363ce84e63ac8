#include "solver/sparse/cg_checkpoint.hpp"

#include <fmt/core.h>

namespace eigenstream {
namespace {

using Lifetime = CheckpointStore::Lifetime;

Index cg_number(const CheckpointNumbers& numbers, const char* name) {
  return numbers.contains(name) ? numbers.at(name) : 0;
}

/// A column is stored as so many numbers, and then its history.
constexpr Index column_fields = 5;

void put_column(CheckpointStore& store, const std::string& name, const CgColumn& column, Lifetime lifetime) {
  std::vector<double> numbers{static_cast<double>(column.end), static_cast<double>(column.iterations),
                              static_cast<double>(column.single_iterations), column.residual, column.scaled_residual};
  numbers.insert(numbers.end(), column.history.begin(), column.history.end());
  store.put(name, std::as_bytes(std::span(numbers)), lifetime);
}

CgColumn read_column(const CheckpointStore& store, const std::string& name) {
  const auto numbers = store.read_vector<double>(name);
  if (std::ssize(numbers) < column_fields) store.refuse(fmt::format("the piece \"{}\" is too short", name));
  return {.end = static_cast<CgEnd>(numbers[0]),
          .iterations = static_cast<Index>(numbers[1]),
          .single_iterations = static_cast<Index>(numbers[2]),
          .residual = numbers[3],
          .scaled_residual = numbers[4],
          .history = {numbers.begin() + column_fields, numbers.end()}};
}

std::string outcome_name(Index c) { return fmt::format("outcome {}", c); }

}  // namespace

std::string describe_cg_checkpoint(const CheckpointNumbers& numbers) {
  return fmt::format("right-hand side {}, iteration {}", cg_number(numbers, "side"), cg_number(numbers, "iteration"));
}

Index cg_checkpoint_bytes(Index order, Index sides, ScalarType type) {
  // The new x, d and p are written before the old are removed.
  const Index wide = size_of(make_scalar_type(is_complex_type(type), false));
  return order * ((sides - 1) * wide + 2 * (wide + 2 * size_of(type)));
}

namespace sparse {

CgCheckpoints::CgCheckpoints(Context& context, Pauser& pauser, const CgVectors& vectors, Range rows)
    : context_(context),
      pauser_(pauser),
      vectors_(vectors),
      rows_(rows),
      solutions_(saved("solutions")),
      start_column_(cg_number(pauser.store().numbers(), "side")),
      resumes_iteration_(cg_number(pauser.store().numbers(), "iteration") > 0) {}

bool CgCheckpoints::resumes_in_double() const { return cg_number(pauser_.store().numbers(), "double") != 0; }

void CgCheckpoints::restore(SavedMatrix& from, const PartedVector& vector, Index c) const {
  sweep_parts(context_, vectors_.rows, {{vector, Access::update}}, [&](Queue& /*queue*/, Range part) {
    from.restore(part + rows_.begin, {c, c + 1}, vector.from(part.begin).corner(part.size(), 1));
  });
}

void CgCheckpoints::save(SavedMatrix& to, const PartedVector& vector, Index c, Lifetime lifetime) const {
  sweep_parts(context_, vectors_.rows, {{vector}}, [&](Queue& /*queue*/, Range part) {
    to.save(part + rows_.begin, {c, c + 1}, vector.from(part.begin).corner(part.size(), 1), lifetime);
  });
}

std::array<std::pair<const char*, const PartedVector*>, 3> CgCheckpoints::iterates() const {
  return {{{"x", &vectors_.x}, {"d", &vectors_.d}, {"p", &vectors_.p}}};
}

CgColumn CgCheckpoints::restore_finished(Index c) {
  restore(solutions_, vectors_.x, c);
  return read_column(pauser_.store(), outcome_name(c));
}

std::pair<CgColumn, CgCourse> CgCheckpoints::restore_iteration() {
  for (const auto& [name, vector] : iterates()) {
    SavedMatrix from = saved(name);
    restore(from, *vector, 0);
  }
  CgCourse course;
  pauser_.store().read("course", std::as_writable_bytes(std::span(&course, 1)));
  return {read_column(pauser_.store(), "so far"), course};
}

void CgCheckpoints::keep_solution(Index c) { save(solutions_, vectors_.x, c, Lifetime::lasting); }

void CgCheckpoints::pause(std::span<const CgColumn> finished, const CgColumn& current, const CgCourse* course) {
  CheckpointStore& store = pauser_.store();
  const CheckpointNumbers numbers{{"side", std::ssize(finished)},
                                  {"iteration", current.iterations},
                                  {"double", is_single(vectors_.r.type()) ? 0 : 1}};
  const auto save_state = [&] {
    saved("solutions").keep();
    for (const auto& [name, vector] : iterates()) {
      SavedMatrix to = saved(name);
      if (course != nullptr) save(to, *vector, 0, Lifetime::passing);
    }
    if (context_.workers().rank() != 0) return;
    for (Index c = 0; c < std::ssize(finished); ++c) {
      if (!store.keep(outcome_name(c))) put_column(store, outcome_name(c), finished[c], Lifetime::lasting);
    }
    if (course == nullptr) return;
    put_column(store, "so far", current, Lifetime::passing);
    store.put("course", std::as_bytes(std::span(course, 1)), Lifetime::passing);
  };
  const Index bytes = rows_.size() * (size_of(vectors_.x.type()) + 2 * size_of(vectors_.p.type()));
  pauser_.pause({describe_cg_checkpoint(numbers), numbers, bytes, save_state});
}

}  // namespace sparse
}  // namespace eigenstream
