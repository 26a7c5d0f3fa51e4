// The fields that a table gets for columns of Arrow types. These throw BadValue for a type or a
// name that Paimon cannot have.
#pragma once

#include <arrow/type_fwd.h>

#include <memory>

#include "base/context.h"
#include "ingest/table_columns.h"
#include "types/schema.h"
#include "types/source_types.h"

namespace lakesift::ingest {

// The fields of its rows have no ids yet.
DataType PaimonType(const std::shared_ptr<arrow::DataType>& encoded);

void CheckNames(const arrow::FieldVector& fields);

// A column whose type holds the values of both. If there is no such type, `column` stays, and
// reading the later file reports the value that does not fit.
std::shared_ptr<arrow::Field> WiderColumn(const std::shared_ptr<arrow::Field>& column,
                                          const arrow::Field& later);

// Adds a column to `table`, in its declared type if it has one. Ids count up from `next_id`.
void AddField(TableColumns& table, const arrow::Field& column, bool is_vector, int& next_id);
// The same for a field of a row.
void AddMember(DataType& row, const arrow::Field& member, SourceTypes& source_types, int& next_id);

// Tells the context if the column's field in `table` only stands in for its type.
void ReportStandInType(const TableColumns& table, const arrow::Field& column, Context& context);

}  // namespace lakesift::ingest
