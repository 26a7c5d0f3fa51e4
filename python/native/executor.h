// The verbs that run on a Python executor, a worker's entry point, and pickling.
#pragma once

#include <nanobind/nanobind.h>

#include "arguments.h"
#include "lakesift/table.h"

namespace lakesift::python {

void BindExecution(nanobind::module_& module, nanobind::class_<Table>& tables,
                   nanobind::class_<FilterHandle>& filters);

}  // namespace lakesift::python
