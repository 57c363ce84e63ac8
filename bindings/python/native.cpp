// The C++ interface as the module eigenstream._native, one to one. The package around it gives it Python's manners.
#include "bindings/python/binder.hpp"
#include "bindings/python/dlpack.hpp"
#include "eigenstream.hpp"

namespace eigenstream::python {
namespace {

using Lengths = std::vector<std::int64_t>;

constexpr int kind_unit = 256;
constexpr std::string_view kinds = dlpack::kinds;

/// `owner` keeps the memory alive.
Reference view_address(PyObject* owner, std::uintptr_t address, int type, const Lengths& shape,
                       const Lengths& strides) {
  if (shape.empty() || shape.size() > 3 || strides.size() != shape.size()) {
    throw UsageError("an array has " + std::to_string(shape.size()) + " dimensions; it may have one to three");
  }
  // NOLINTNEXTLINE(performance-no-int-to-ptr): NumPy gives an address as a number
  eigenstream_array view{.data = reinterpret_cast<void*>(address), .type = type};
  view.dimensions = static_cast<int>(shape.size());
  std::ranges::copy(shape, view.shape);
  std::ranges::copy(strides, view.strides);
  return Box<Array>::make(std::make_unique<Array>(view), owner);
}

/// The tensor is not taken out of its capsule, which therefore releases it in the end.
Reference view_tensor(PyObject* capsule) {
  const auto& tensor =
      *static_cast<dlpack::Tensor*>(unless_raised(PyCapsule_GetPointer(capsule, dlpack::capsule_name)));
  if (tensor.type_code >= kinds.size() || kinds[tensor.type_code] == ' ' || tensor.lanes != 1) {
    throw UsageError("a tensor's type is not one of NumPy's; convert it to float32");
  }
  const bool on_gpu = tensor.device_type == dlpack::cuda || tensor.device_type == dlpack::cuda_managed;
  if (!on_gpu && tensor.device_type != dlpack::host && tensor.device_type != dlpack::pinned_host) {
    throw UsageError("a tensor is neither on the host nor on a CUDA device");
  }
  const Lengths shape(tensor.shape, tensor.shape + tensor.dimensions);
  Lengths strides(shape.size(), 1);
  for (int axis = tensor.dimensions - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  if (tensor.strides != nullptr) std::copy_n(tensor.strides, strides.size(), strides.begin());
  Reference view = view_address(capsule, reinterpret_cast<std::uintptr_t>(tensor.data) + tensor.byte_offset,
                                (kinds[tensor.type_code] * kind_unit) + (tensor.bits / 8), shape, strides);
  from_python<Array>(view.get()).get()->memory = on_gpu ? EIGENSTREAM_CUDA : EIGENSTREAM_HOST;
  return view;
}

void set_triangle(Array& array, int triangle) { array.get()->triangle = triangle; }
void ask_for_gpu(Array& array) { array.get()->memory = EIGENSTREAM_CUDA; }

eigenstream_array& result_in(Array& array) {
  if (array.get()->allocation == nullptr) throw UsageError("the array holds no result");
  return *array.get();
}

/// The address, the type, and the three lengths and strides, with the number of those that count.
Reference describe_result(Array& result) {
  const eigenstream_array& array = result_in(result);
  using Long = long long;
  return own(Py_BuildValue("(Kii(LLL)(LLL))", reinterpret_cast<unsigned long long>(array.data), array.type,
                           array.dimensions, Long{array.shape[0]}, Long{array.shape[1]}, Long{array.shape[2]},
                           Long{array.strides[0]}, Long{array.strides[1]}, Long{array.strides[2]}));
}

/// Moves a result into a capsule, so that its memory can be released without Python's lock.
Reference to_dlpack(Array& result, int device_id) {
  struct Lent {
    Array array;
    dlpack::Tensor tensor;
  };
  result_in(result);
  auto lent = std::make_unique<Lent>(std::move(result));
  eigenstream_array& array = *lent->array.get();
  lent->tensor = {.data = array.data,
                  .device_type = array.memory == EIGENSTREAM_CUDA ? dlpack::cuda : dlpack::host,
                  .device_id = device_id,
                  .dimensions = array.dimensions,
                  .type_code = static_cast<std::uint8_t>(kinds.find(static_cast<char>(array.type / kind_unit))),
                  .bits = static_cast<std::uint8_t>(array.type % kind_unit * 8),
                  .lanes = 1,
                  .shape = array.shape,
                  .strides = array.strides,
                  .manager = lent.get(),
                  .deleter = [](dlpack::Tensor* tensor) { delete static_cast<Lent*>(tensor->manager); }};
  Reference capsule = own(PyCapsule_New(&lent->tensor, dlpack::capsule_name, [](PyObject* dying) {
    // Whoever takes the tensor renames the capsule.
    if (PyCapsule_IsValid(dying, dlpack::capsule_name) == 0) return;
    auto* tensor = static_cast<dlpack::Tensor*>(PyCapsule_GetPointer(dying, dlpack::capsule_name));
    tensor->deleter(tensor);
  }));
  std::ignore = lent.release();
  return capsule;
}

/// Python runs its signal handlers only when asked to, so a job has a callback even if the user has none. The callback
/// runs on the calling thread, where an exception that it sets waits for the job to end.
void watch(PyObject* self, PyObject* progress) {
  auto& box = Box<Context>::of(self);
  box.value->set_progress([progress](std::string_view stage, double fraction) {
    const PyGILState_STATE lock = PyGILState_Ensure();
    if (PyErr_Occurred() == nullptr && PyErr_CheckSignals() == 0 && progress != Py_None) {
      Py_XDECREF(PyObject_CallFunction(progress, "sd", std::string(stage).c_str(), fraction));
    }
    const bool raised = PyErr_Occurred() != nullptr;
    PyGILState_Release(lock);
    if (raised) throw Raised{};
  });
  Py_XDECREF(std::exchange(box.companion, Py_NewRef(progress)));
}

void add_classes(PyObject* module) {
  constexpr Lock held = Lock::held;
  constexpr Lock released = Lock::released;
  add_class<Array, held>(
      module, "eigenstream._native.Array",
      {function<Array::file>("file", METH_STATIC), function<view_address>("address", METH_STATIC),
       function<view_tensor>("tensor", METH_STATIC), method<set_triangle>("set_triangle"),
       method<ask_for_gpu>("ask_for_gpu"), method<describe_result>("describe_result"), method<to_dlpack>("to_dlpack")});
  add_class<Subset, held>(
      module, "eigenstream._native.Subset",
      {function<Subset::all>("all", METH_STATIC), function<Subset::smallest>("smallest", METH_STATIC),
       function<Subset::largest>("largest", METH_STATIC), function<Subset::index>("index", METH_STATIC),
       function<Subset::interval>("interval", METH_STATIC)});
  add_class<Context, held>(module, "eigenstream._native.Context",
                           {
                               method<&Context::set>("set"),
                               method<&Context::set_communicator, released>("set_communicator"),
                               method<watch>("watch"),
                               method<&Context::cancel>("cancel"),
                               method<&Context::eig_sparse, released>("eig"),
                               method<&Context::svd_field, released>("svd_field"),
                               method<&Context::batch_svd, released>("batch_svd"),
                               method<&Context::batch_eig, released>("batch_eig"),
                               method<&Context::batch_eig_overlap, released>("batch_eig_overlap"),
                               method<&Context::batch_solve, released>("batch_solve"),
                               method<&Context::batch_inverse, released>("batch_inverse"),
                               method<&Context::sparse_solve, released>("sparse_solve"),
                               method<&Context::cg, released>("cg"),
                           });
  add_class<Analysis, released, std::int64_t, Array, Array, const Array*>(module, "eigenstream._native.Analysis", {});
  add_class<Multiplier, released, Context, Array, std::string>(module, "eigenstream._native.Multiplier",
                                                               {method<&Multiplier::multiply, released>("multiply")});
}

void raise_named(const char* name, const char* message) {
  const Reference errors(PyImport_ImportModule("eigenstream._errors"));
  const Reference type(errors ? PyObject_GetAttrString(errors.get(), name) : nullptr);
  const Reference text(type ? PyUnicode_DecodeFSDefault(message) : nullptr);
  if (text) PyErr_SetObject(type.get(), text.get());
}

}  // namespace

void raise_current() noexcept {
  if (PyErr_Occurred() != nullptr) return;
  try {
    throw;
  } catch (const UsageError& error) {
    raise_named("UsageError", error.what());
  } catch (const CheckFailed& error) {
    raise_named("CheckFailed", error.what());
  } catch (const Cancelled& error) {
    raise_named("Cancelled", error.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    raise_named("MachineError", error.what());
  } catch (...) {
    raise_named("MachineError", "an exception of the progress callback was lost");
  }
}

}  // namespace eigenstream::python

// NOLINTNEXTLINE(bugprone-reserved-identifier, readability-identifier-naming): Python looks for this name
PyMODINIT_FUNC PyInit__native() {
  using namespace eigenstream::python;
  static PyMethodDef functions[] = {function<eigenstream_version>("version"),
                                    function<eigenstream_message>("message"),
                                    function<eigenstream::figure>("figure"),
                                    {}};
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "eigenstream._native", nullptr, -1, functions};
  try {
    Reference module = own(PyModule_Create(&definition));
    add_classes(module.get());
    return module.release();
  } catch (...) {
    raise_current();
    return nullptr;
  }
}
