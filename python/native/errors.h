#pragma once

#include <nanobind/nanobind.h>

#include <string_view>

namespace lakesift::python {

// Makes each Error reach Python as the class of its kind.
void RegisterErrors();

// Raises "<name> must be <expected>, not <the value's type>".
[[noreturn]] void ThrowWrongType(std::string_view name, const char* expected,
                                 nanobind::handle value);

// Bytes that are not UTF-8, as a message may quote from a damaged file, become escapes.
nanobind::str ToText(std::string_view text);

}  // namespace lakesift::python
