// Hands a search's result to pyarrow, in a time that suits a search of microseconds.
#pragma once

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <memory>

#include "lakesift/report.h"

namespace lakesift::python {

// Must be called once, before the other.
void LoadPyarrow();

// A pyarrow.Table where pyarrow runs on the engine's Arrow library, else the `Result` of
// _native.pyi. Either shares the buffers of `table`.
nanobind::object ToPyarrow(const std::shared_ptr<arrow::Table>& table);

// A report's text and JSON.
nanobind::tuple ToTuple(const Report& report);

}  // namespace lakesift::python
