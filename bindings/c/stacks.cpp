#include "bindings/c/stacks.hpp"

#include <fmt/core.h>

#include "jobs/solve/assess.hpp"
#include "jobs/solve/options.hpp"
#include "ooc/core/words.hpp"

namespace eigenstream::library {

batch::StackView stack_view(const Strided& array, const std::string& name) {
  const ScalarType type = array.element.scalar();
  if (array.element != Element::of(type)) {
    throw usage_error(fmt::format("{} holds {}", name, array.element.name()),
                      "convert it to float32, float64, complex64 or complex128");
  }
  const auto [count, rows, cols] = array.shape;
  batch::Strides strides{array.strides[0], array.strides[1], array.strides[2]};
  // The stride of an axis of length 1 is arbitrary, and the solvers know a dense stack by its strides.
  const batch::Strides dense = batch::dense_strides({count, rows, cols});
  if (count == 1) strides.item = dense.item;
  if (rows == 1) strides.row = dense.row;
  if (cols == 1) strides.col = dense.col;
  return {array.data, type, {count, rows, cols}, strides, array.gpu ? batch::Place::device : batch::Place::host};
}

BatchJob::BatchJob(Session& session, CallTerms terms, eigenstream_array* status) : Call(session) {
  terms.outputs.push_back({"status", status});
  accept(terms);
}

void BatchJob::note_place(const Strided& array) {
  if (!array.gpu) return;
  if (gpu_ && gpu_ != array.gpu) throw usage_error("the arrays are on different GPUs", "move them to one");
  gpu_ = array.gpu;
}

BatchJob::Operand BatchJob::input(const eigenstream_array* array, const std::string& name, bool matrices) {
  Operand operand;
  if (required(array, name).path != nullptr) {
    const batch::StackFile& file = files_.emplace_back(array->path);
    if (file.has_pages()) {
      session_.warn(fmt::format("{} is taken as {} item(s) of {} x {} along its last axis, as MATLAB keeps pages",
                                file.info().name, file.count(), file.rows(), file.cols()));
    }
    operand = {file, file.shape()};
  } else {
    const Strided memory(*array, name);
    note_place(memory);
    if (!count_) results_on_gpu_ = memory.gpu.has_value();
    operand = {stack_view(memory, name), {array->shape, array->shape + memory.dimensions}};
  }
  if (std::ssize(operand.shape) < (matrices ? 3 : 2)) {
    throw usage_error(fmt::format("{} has the shape {}", name, batch::format_shape(operand.shape)),
                      matrices ? "give a stack (count, rows, columns)" : "give a row for each item");
  }
  count_ = count_.value_or(operand.shape[0]);
  type_ = common_type(type_, operand.input.view.type);
  return operand;
}

void BatchJob::set_axes(std::string_view text) {
  std::vector<Index>& axes = axes_.emplace();
  if (text != "none") {
    for (const std::string_view length : split_at(text, ',')) axes.push_back(parse_whole(length, 1));
  }
  if (count_entries("the results", axes) != count_) {
    throw usage_error(fmt::format("{} does not hold the {} items", batch::format_shape(axes), count_.value_or(0)));
  }
}

batch::Output BatchJob::output(const std::string& name, ScalarType type, const std::vector<Index>& shape) {
  Result& array = result(name);
  if (axes_) array.lead_with(*axes_);
  array.open(processes_, {Element::of(type), Order::row_major, shape}, results_on_gpu_ ? gpu_ : std::nullopt);
  if (array.in_file()) return array.writer();
  note_place(array.memory());
  return stack_view(array.memory(), name);
}

void BatchJob::run_items(const Planner& estimate,
                         const std::function<batch::Summary(Context&, const batch::StatusOutput&)>& solve) {
  const Index count = count_.value_or(0);
  Result& status = result("status");
  if (axes_) status.lead_with(*axes_);
  status.open(processes_, {{'i', 1}, Order::row_major, {count}});
  batch::StatusOutput statuses;
  if (status.in_file()) {
    statuses = status.writer();
  } else if (status.wanted()) {
    const Strided& memory = status.memory();
    if (memory.gpu || !memory.dense()) throw usage_error("status is not contiguous host memory");
    statuses = std::span(reinterpret_cast<batch::Status*>(memory.data), count);
  }

  find_workers(gpu_);
  run(estimate, [&](Context& context, int /*local_index*/) { return assess(solve(context, statuses)); });
}

}  // namespace eigenstream::library
