// The methods of _native.Table that change a table.
#pragma once

#include <nanobind/nanobind.h>

#include "lakesift/table.h"

namespace lakesift::python {

void BindWrites(nanobind::class_<Table>& tables);

}  // namespace lakesift::python
