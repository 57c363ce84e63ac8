// Turns C++ classes and functions into Python's through the limited API alone, so that one module serves every Python
// from 3.10 on. The package is the only caller, and passes all arguments by position.
#pragma once

#include <Python.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <new>
#include <string>
#include <tuple>
#include <type_traits>
#include <utility>
#include <vector>

namespace eigenstream::python {

/// Python's exception is set.
struct Raised {};

struct DropReference {
  void operator()(PyObject* object) const { Py_DECREF(object); }
};
using Reference = std::unique_ptr<PyObject, DropReference>;

/// Of a call of the C API that returns a new reference or fails.
inline Reference own(PyObject* result) {
  if (result == nullptr) throw Raised{};
  return Reference(result);
}

template <class T>
T unless_raised(T result) {
  if (PyErr_Occurred() != nullptr) throw Raised{};
  return result;
}

/// Sets Python's exception from the one that is being handled. The module defines it.
void raise_current() noexcept;

/// The Python object that holds a T.
template <class T>
struct Box {
  PyObject head;
  T* value;
  PyObject* companion;  ///< lives as long as the value, or is null

  static inline PyTypeObject* type = nullptr;

  static Reference make(std::unique_ptr<T> value, PyObject* companion = nullptr) {
    Reference object = own(PyType_GenericAlloc(type, 0));
    of(object.get()).value = value.release();
    of(object.get()).companion = Py_XNewRef(companion);
    return object;
  }

  static Box& of(PyObject* object) {
    if (Py_TYPE(object) != type) {
      PyErr_Format(PyExc_TypeError, "%R is not a %R", object, type);
      throw Raised{};
    }
    return *reinterpret_cast<Box*>(object);
  }

  static void destroy(PyObject* object) {
    const auto* box = reinterpret_cast<Box*>(object);
    delete box->value;
    Py_XDECREF(box->companion);
    PyObject_Free(object);
    Py_DECREF(type);
  }
};

template <class T>
constexpr bool is_vector = false;
template <class T>
constexpr bool is_vector<std::vector<T>> = true;

/// A value, or a reference to a boxed one. None is a null pointer.
template <class T>
decltype(auto) from_python(PyObject* object) {
  if constexpr (std::is_same_v<T, PyObject*>) {
    return static_cast<PyObject*>(object);
  } else if constexpr (std::is_integral_v<T>) {
    const long long value = unless_raised(PyLong_AsLongLong(object));
    if (!std::in_range<T>(value)) own(PyErr_Format(PyExc_OverflowError, "%lld is out of range", value));
    return static_cast<T>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return unless_raised(PyFloat_AsDouble(object));
  } else if constexpr (std::is_same_v<T, std::string>) {
    PyObject* bytes = nullptr;
    unless_raised(PyUnicode_FSConverter(object, &bytes));
    return std::string(PyBytes_AsString(own(bytes).get()));
  } else if constexpr (is_vector<T>) {
    T items;
    const Py_ssize_t count = unless_raised(PySequence_Size(object));
    for (Py_ssize_t i = 0; i < count; ++i)
      items.push_back(from_python<typename T::value_type>(own(PySequence_GetItem(object, i)).get()));
    return items;
  } else if constexpr (std::is_pointer_v<T>) {
    return object == Py_None ? T{} : T{Box<std::remove_cv_t<std::remove_pointer_t<T>>>::of(object).value};
  } else {
    return *Box<T>::of(object).value;
  }
}

template <class T>
Reference to_python(T value) {
  if constexpr (std::is_same_v<T, Reference>) {
    return value;
  } else if constexpr (std::is_same_v<T, double>) {
    return own(PyFloat_FromDouble(value));
  } else if constexpr (std::is_same_v<T, const char*>) {
    return own(PyUnicode_DecodeFSDefault(value));
  } else {
    return Box<T>::make(std::make_unique<T>(std::move(value)));
  }
}

/// Whether a call keeps Python's lock. One that lets go of it may touch no Python object.
enum class Lock : std::uint8_t { held, released };

template <Lock lock, class Work>
auto run_with(const Work& work) {
  if constexpr (lock == Lock::held) {
    return work();
  } else {
    const std::unique_ptr<PyThreadState, void (*)(PyThreadState*)> unlocked(PyEval_SaveThread(), PyEval_RestoreThread);
    return work();
  }
}

template <class... Parameters>
struct Signature {
  /// Converts the arguments while it has the lock.
  template <Lock lock, class Function>
  static auto call(const Function& function, const std::vector<PyObject*>& given) {
    if (given.size() != sizeof...(Parameters)) own(PyErr_Format(PyExc_TypeError, "wrong number of arguments"));
    [[maybe_unused]] auto next = given.begin();
    std::tuple<decltype(from_python<std::remove_cvref_t<Parameters>>(nullptr))...> arguments{
        from_python<std::remove_cvref_t<Parameters>>(*next++)...};
    return run_with<lock>([&] { return std::apply(function, arguments); });
  }
};

template <class Result, class... Parameters>
Signature<Parameters...> signature_of(Result (*)(Parameters...));
template <class Result, class Self, class... Parameters>
Signature<Self, Parameters...> signature_of(Result (Self::*)(Parameters...));

/// Gives `work` the arguments, with `self` first if there is one.
template <class Work>
PyObject* entered(PyObject* self, PyObject* arguments, const Work& work) noexcept {
  try {
    std::vector<PyObject*> given(self != nullptr ? 1 : 0, self);
    for (Py_ssize_t i = 0; i < PyTuple_Size(arguments); ++i) given.push_back(PyTuple_GetItem(arguments, i));
    if constexpr (std::is_void_v<decltype(work(given))>) {
      work(given);
      // A callback may have raised an exception too late to stop its job.
      return PyErr_Occurred() != nullptr ? nullptr : Py_NewRef(Py_None);
    } else {
      return to_python(work(given)).release();
    }
  } catch (...) {
    raise_current();
    return nullptr;
  }
}

template <auto function, Lock lock, bool has_self>
PyObject* call(PyObject* self, PyObject* arguments) {
  return entered(has_self ? self : nullptr, arguments, [](const auto& given) {
    return decltype(signature_of(function))::template call<lock>(function, given);
  });
}

/// A member function, or a function whose first parameter is the object.
template <auto function, Lock lock = Lock::held>
PyMethodDef method(const char* name) {
  return {name, call<function, lock, true>, METH_VARARGS, nullptr};
}

/// Of a module, or with METH_STATIC of a class.
template <auto bound>
PyMethodDef function(const char* name, int flags = 0) {
  return {name, call<bound, Lock::held, false>, METH_VARARGS | flags, nullptr};
}

/// Adds the class T, whose constructor takes the Parameters. `name` starts with the module's.
template <class T, Lock lock, class... Parameters>
void add_class(PyObject* module, const char* name, std::vector<PyMethodDef> methods) {
  static std::vector<PyMethodDef> table = std::move(methods);
  table.emplace_back();
  const newfunc construct = [](PyTypeObject* /*type*/, PyObject* arguments, PyObject* /*keywords*/) {
    return entered(nullptr, arguments, [](const auto& given) {
      const auto make = [](auto&... values) { return std::make_unique<T>(values...); };
      return Box<T>::make(Signature<Parameters...>::template call<lock>(make, given));
    });
  };
  PyType_Slot slots[] = {{Py_tp_new, reinterpret_cast<void*>(construct)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(&Box<T>::destroy)},
                         {Py_tp_methods, table.data()},
                         {0, nullptr}};
  PyType_Spec spec{name, sizeof(Box<T>), 0, Py_TPFLAGS_DEFAULT, slots};
  Box<T>::type = reinterpret_cast<PyTypeObject*>(own(PyType_FromSpec(&spec)).release());
  unless_raised(PyModule_AddType(module, Box<T>::type));
}

}  // namespace eigenstream::python
