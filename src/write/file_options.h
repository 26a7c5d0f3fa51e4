// What a table's options say of its new data files.
#pragma once

#include <cstdint>

#include "types/schema.h"

namespace lakesift {

std::int64_t TargetFileSize(const Schema& schema);

// Whether VECTOR columns have files of their own. New ones are Parquet, whatever the option says.
bool HasVectorFiles(const Schema& schema);
bool GoesToVectorFiles(const Schema& schema, const Field& field);

}  // namespace lakesift
