#include "errors.h"

#include <exception>

#include "lakesift/error.h"

namespace lakesift::python {
namespace nb = nanobind;
namespace {

nb::object FromErrorsModule(const char* name) {
  return nb::module_::import_("lakesift._errors").attr(name);
}

nb::object ClassOf(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kInvalidArgument:
      return FromErrorsModule("InvalidArgument");
    case ErrorKind::kNotFound:
      return FromErrorsModule("NotFound");
    case ErrorKind::kCorrupt:
      return FromErrorsModule("Corrupt");
    case ErrorKind::kUnsupported:
      return FromErrorsModule("Unsupported");
    case ErrorKind::kConflict:
      return FromErrorsModule("Conflict");
    case ErrorKind::kIo:
      return FromErrorsModule("IoError");
    case ErrorKind::kCancelled:
    case ErrorKind::kInternal:
      break;
  }
  return FromErrorsModule("Error");
}

}  // namespace

void RegisterErrors() {
  nb::register_exception_translator([](const std::exception_ptr& thrown, void* /*payload*/) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Error& error) {
      PyErr_SetObject(ClassOf(error.kind()).ptr(), ToText(error.what()).ptr());
    } catch (const OutOfMemory& error) {
      PyErr_SetString(FromErrorsModule("OutOfMemory").ptr(), error.what());
    }
  });
}

void ThrowWrongType(std::string_view name, const char* expected, nb::handle value) {
  const nb::object error = FromErrorsModule("wrong_type")(ToText(name), expected, value);
  PyErr_SetObject(error.type().ptr(), error.ptr());
  nb::raise_python_error();
}

nb::str ToText(std::string_view text) {
  PyObject* decoded =
      PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "backslashreplace");
  if (decoded == nullptr) nb::raise_python_error();
  return nb::steal<nb::str>(decoded);
}

}  // namespace lakesift::python
