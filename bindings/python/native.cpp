// The C++ interface as the module eigenstream._native, one to one. The package around it gives it Python's manners.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "eigenstream.hpp"

namespace {

namespace nb = nanobind;
namespace es = eigenstream;
using Lengths = std::vector<std::int64_t>;
using Code = nb::dlpack::dtype_code;

constexpr int kind_unit = 256;
constexpr std::pair<Code, char> kinds[] = {
    {Code::Float, 'f'}, {Code::Complex, 'c'}, {Code::Int, 'i'}, {Code::UInt, 'u'}, {Code::Bool, 'b'}};

/// Keeps the memory that it describes alive.
struct View : es::Array {
  View(void* data, int type, const Lengths& shape, const Lengths& strides) {
    if (shape.empty() || shape.size() > 3) {
      throw es::UsageError("an array has " + std::to_string(shape.size()) + " dimensions; it may have one to three");
    }
    *get() = {.data = data, .type = type, .dimensions = static_cast<int>(shape.size())};
    std::copy_n(shape.begin(), shape.size(), get()->shape);
    std::copy_n(strides.begin(), shape.size(), get()->strides);
  }

  nb::object owner;
  nb::ndarray<nb::ro> tensor;
};

View view_address(nb::object owner, std::uintptr_t address, int type, const Lengths& shape, const Lengths& strides) {
  View view(reinterpret_cast<void*>(address), type, shape, strides);
  view.owner = std::move(owner);
  return view;
}

View view_tensor(const nb::ndarray<nb::ro>& tensor) {
  const auto* kind = std::ranges::find(kinds, static_cast<Code>(tensor.dtype().code), &std::pair<Code, char>::first);
  const int device = tensor.device_type();
  const bool on_gpu = device == nb::device::cuda::value || device == nb::device::cuda_managed::value;
  if (kind == std::end(kinds)) throw es::UsageError("a tensor's type is not one of NumPy's; convert it to float32");
  if (!on_gpu && device != nb::device::cpu::value && device != nb::device::cuda_host::value) {
    throw es::UsageError("a tensor is neither on the host nor on a CUDA device");
  }
  View view(const_cast<void*>(tensor.data()), (kind->second * kind_unit) + (tensor.dtype().bits / 8),
            {tensor.shape_ptr(), tensor.shape_ptr() + tensor.ndim()},
            {tensor.stride_ptr(), tensor.stride_ptr() + tensor.ndim()});
  view.get()->memory = on_gpu ? EIGENSTREAM_CUDA : EIGENSTREAM_HOST;
  view.tensor = tensor;
  return view;
}

/// A result that the library has allocated, without a copy.
template <class... Framework>
nb::ndarray<Framework...> lend(es::Array& result, int device_id) {
  const eigenstream_array& array = *result.get();
  const auto* kind = std::ranges::find(kinds, array.type / kind_unit, &std::pair<Code, char>::second);
  if (kind == std::end(kinds)) throw es::UsageError("the array holds no result");
  const std::vector<std::size_t> shape(array.shape, array.shape + array.dimensions);
  const nb::dlpack::dtype type{static_cast<std::uint8_t>(kind->first),
                               static_cast<std::uint8_t>(array.type % kind_unit * 8), 1};
  const int device = array.memory == EIGENSTREAM_CUDA ? nb::device::cuda::value : nb::device::cpu::value;
  return {array.data, shape.size(), shape.data(), nb::find(result), array.strides, type, device, device_id};
}

void raise_typed(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const es::Error& error) {
    const char* name = dynamic_cast<const es::UsageError*>(&error) != nullptr    ? "UsageError"
                       : dynamic_cast<const es::CheckFailed*>(&error) != nullptr ? "CheckFailed"
                       : dynamic_cast<const es::Cancelled*>(&error) != nullptr   ? "Cancelled"
                                                                                 : "MachineError";
    const nb::object type = nb::module_::import_("eigenstream._errors").attr(name);
    PyErr_SetObject(type.ptr(), nb::steal(PyUnicode_DecodeFSDefault(error.what())).ptr());
  }
}

/// Python runs its signal handlers only when asked to, so a job has a callback even if the user has none.
void watch(es::Context& context, nb::object progress) {
  context.set_progress([progress = std::move(progress)](std::string_view stage, double fraction) {
    const nb::gil_scoped_acquire lock;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!progress.is_none()) progress(std::string(stage), fraction);
  });
}

}  // namespace

NB_MODULE(_native, module) {
  // A context may well live until the interpreter ends.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(raise_typed);
  module.def("version", eigenstream_version).def("message", eigenstream_message).def("figure", eigenstream_figure);

  nb::class_<es::Array>(module, "Array")
      .def(nb::init())
      .def_static("file", [](const nb::bytes& path) { return es::Array::file(path.c_str()); })
      .def("set_triangle", [](es::Array& array, int triangle) { array.get()->triangle = triangle; })
      .def("to_numpy", [](es::Array& array) { return lend<nb::numpy>(array, 0); })
      .def("to_dlpack", lend<>);
  nb::class_<View, es::Array>(module, "View").def_static("address", view_address).def_static("tensor", view_tensor);

  nb::class_<es::Subset>(module, "Subset")
      .def_static("all", es::Subset::all)
      .def_static("smallest", es::Subset::smallest)
      .def_static("largest", es::Subset::largest)
      .def_static("index", es::Subset::index)
      .def_static("interval", es::Subset::interval);

  const auto unlocked = nb::call_guard<nb::gil_scoped_release>();
  const auto given = nb::arg();
  const auto maybe = nb::arg().none();
  nb::class_<es::Context>(module, "Context")
      .def(nb::init())
      .def("set", &es::Context::set)
      .def("set_communicator", &es::Context::set_communicator, unlocked)
      .def("watch", watch, maybe)
      .def("cancel", &es::Context::cancel)
      .def("eig", &es::Context::eig, given, maybe, given, maybe, given, given, unlocked)
      .def("svd_field", &es::Context::svd_field, given, maybe, maybe, given, maybe, maybe, maybe, given, unlocked)
      .def("batch_svd", &es::Context::batch_svd, given, maybe, given, maybe, maybe, given, unlocked)
      .def("batch_eig", &es::Context::batch_eig, given, given, maybe, maybe, given, unlocked)
      .def("batch_solve", &es::Context::batch_solve, unlocked)
      .def("batch_inverse", &es::Context::batch_inverse, unlocked)
      .def("sparse_solve", &es::Context::sparse_solve, unlocked)
      .def("cg", &es::Context::cg, maybe, maybe, given, given, maybe, given, given, unlocked);

  nb::class_<es::Analysis>(module, "Analysis")
      .def(nb::init<std::int64_t, const es::Array&, const es::Array&, const es::Array*>(), given, given, given, maybe,
           unlocked);
  nb::class_<es::Multiplier>(module, "Multiplier")
      .def(nb::init<es::Context&, const es::Array&, const std::string&>(), unlocked)
      .def("multiply", &es::Multiplier::multiply, unlocked);
}
