// An executor written in Python, a worker's entry point, and pickling.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "arguments.h"
#include "call.h"
#include "lakesift/table.h"

namespace lakesift::python {

// Null for None. What the object raises becomes the cause of `call`.
std::unique_ptr<Executor> ToExecutor(nanobind::handle executor, Call& call);

void BindExecution(nanobind::module_& module, nanobind::class_<Table>& tables,
                   nanobind::class_<FilterHandle>& filters);

}  // namespace lakesift::python
