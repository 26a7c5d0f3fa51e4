#pragma once

#include <arrow/table.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/import.h"
#include "support/test_support.h"

namespace lakesift {

using ArrowType = std::shared_ptr<arrow::DataType>;

// Arrow's own JSON parser gives the expected values.
std::shared_ptr<arrow::Array> ArrayOf(const ArrowType& type, std::string_view json);
void ExpectColumn(const arrow::Table& table, const std::string& name, const ArrowType& type,
                  std::string_view json);

DataType ListOf(TypeKind element);
Schema TableOf(std::vector<Field> fields);
inline auto Refused(const std::string& text) { return Fails(ErrorKind::kInvalidArgument, text); }

std::shared_ptr<arrow::Table> Drain(const Import& import);
// Imports `content` as a file called `name`.
std::shared_ptr<arrow::Table> ImportText(std::string_view content,
                                         const ImportOptions& options = {},
                                         const std::string& name = "in.csv");

}  // namespace lakesift
