#include "bindings/c/compressed.hpp"

#include "bindings/c/stacks.hpp"
#include "ooc/io/input/compressed.hpp"

namespace eigenstream::library {
namespace {

IndexList index_list(const eigenstream_array* array, const std::string& name) {
  const Strided vector(required(array, name), name);
  if (array->type != EIGENSTREAM_INT32 || vector.dimensions != 1 || vector.gpu || !vector.dense())
    return index_span(array, name);
  return std::span(reinterpret_cast<const std::int32_t*>(vector.data), vector.entries());
}

}  // namespace

std::unique_ptr<Source> open_compressed(const eigenstream_array* starts, const eigenstream_array* cols,
                                        const eigenstream_array* values, const std::string& name,
                                        const ReadOptions& reading) {
  const Strided given(required(values, name), name);
  if (given.gpu || given.dimensions != 1 || !given.dense())
    throw usage_error(name + " is not a contiguous vector in host memory");
  const Index count = given.entries();
  const CompressedRows rows{index_list(starts, "starts"),
                            index_list(cols, "cols"),
                            {given.data, count, 1, count, stack_view(given, name).type}};
  return std::make_unique<CompressedRowsSource>(rows, reading.threads, name == "a" ? "the matrix" : name);
}

}  // namespace eigenstream::library
