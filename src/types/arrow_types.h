// Where Paimon's types and values meet Arrow's.
#pragma once

#include <arrow/result.h>
#include <arrow/status.h>
#include <arrow/type_fwd.h>

#include <memory>
#include <string_view>

#include "lakesift/error.h"
#include "types/schema.h"
#include "types/value.h"

namespace lakesift {

// Throws a failed status as "<subject>: <Arrow's message>". Running out of memory becomes
// std::bad_alloc, and a status from ToStatus becomes its Error again.
void ThrowIfFailed(const arrow::Status& status, ErrorKind kind, std::string_view subject);
// Carries an Error through Arrow's interfaces.
arrow::Status ToStatus(const Error& error);

template <typename T>
T ValueOrThrow(arrow::Result<T> result, ErrorKind kind, std::string_view subject) {
  ThrowIfFailed(result.status(), kind, subject);
  return std::move(result).ValueUnsafe();
}

// The Arrow type that a column has everywhere in the engine and in results:
//   strings utf8, binaries binary, DECIMAL decimal128, DATE date32, TIME time32[ms],
//   timestamps [ms] up to precision 3, [us] up to 6, else [ns], zoned ones in "UTC",
//   ARRAY and VECTOR list, MAP map, MULTISET map to int32, ROW struct, BLOB large_binary.
// Nested fields are nullable. Throws kUnsupported for kOther at any depth, and for a nested kBlob.
std::shared_ptr<arrow::DataType> ToArrowType(const DataType& type);
std::shared_ptr<arrow::Field> ToArrowField(const Field& field);

// `array` has the Arrow type of `type`, which is scalar.
Value ValueAt(const arrow::Array& array, std::int64_t index, const DataType& type);

}  // namespace lakesift
