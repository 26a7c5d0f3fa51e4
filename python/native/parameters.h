// Reads the values of a predicate's `?`, in the forms that lakesift/_parameters.py gives them.
#pragma once

#include <nanobind/nanobind.h>

#include <string_view>
#include <vector>

#include "lakesift/parameter.h"

namespace lakesift::python {

std::vector<Parameter> ToParameters(nanobind::handle values);
// A row of values for each query.
std::vector<std::vector<Parameter>> ToParameterRows(nanobind::handle rows, std::string_view name);

}  // namespace lakesift::python
