// Moves Arrow data between the engine and Python, by the PyCapsule protocol.
#pragma once

#include <arrow/status.h>
#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>

#include <memory>

#include "call.h"
#include "lakesift/table.h"

namespace lakesift::python {

void ThrowIfFailed(const arrow::Status& status);

// Defines Schema, Batch and BatchReader.
void BindArrow(nanobind::module_& module);

nanobind::object ToPython(std::shared_ptr<arrow::Schema> schema);
// The address of an ArrowArray, and a capsule that owns it.
nanobind::tuple ExportAtAddress(const arrow::Array& array);
// `call` is the one whose control `reader` uses.
nanobind::object ToPython(std::shared_ptr<arrow::RecordBatchReader> reader,
                          std::unique_ptr<Call> call);

// Takes the contents of what a type's __arrow_c_schema__ returned.
std::shared_ptr<arrow::DataType> TypeFromCapsule(nanobind::handle capsule);

// Reads a pyarrow.RecordBatchReader, or a VaryingReader, from any thread. What that raises becomes
// the cause of `call`. Both must outlive the result.
std::shared_ptr<arrow::RecordBatchReader> FromPython(nanobind::handle reader, Call& call);

}  // namespace lakesift::python
