// The columns that several inputs have between them.
#pragma once

#include <arrow/type_fwd.h>

#include <cstddef>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "ingest/declared_types.h"
#include "ingest/input.h"
#include "types/schema.h"

namespace lakesift::ingest {

// A column of the data.
struct GivenColumn {
  std::shared_ptr<arrow::Field> field;  // In a type that holds every input's values.
  const Input* sample;                  // One that has the column, and if possible values in it.
  std::size_t position;                 // In the sample.
};

// Those that the table has are named as it names them.
std::vector<GivenColumn> GivenColumns(std::span<const Input> inputs, const Schema& table);

// For a column that joins others. `vector_columns` are the names that the user gave.
bool HoldsVectors(const GivenColumn& column, const DeclaredTypes& declared,
                  std::string_view vector_columns);

}  // namespace lakesift::ingest
