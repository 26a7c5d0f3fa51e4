// The JSON of schema files.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>

#include "types/schema.h"

namespace lakesift {

// Throws kCorrupt, naming `path`.
Schema ParseSchema(std::string_view json, std::string_view path);

// For a new table: every type is one that ToArrowType takes.
std::string SchemaToJson(const Schema& schema, std::int64_t time_millis);

// The schema that follows `json`, with `options` set, `unset` removed, and everything else as it
// is.
std::string NextSchemaJson(std::string_view json, std::string_view path,
                           const std::map<std::string, std::string>& options,
                           std::int64_t time_millis, std::span<const std::string> unset = {});

// The schema that follows `json`, with the fields and options of `next`. Whatever else `json` says
// of the table, and of the fields that remain, stays.
std::string NextSchemaJson(std::string_view json, std::string_view path, const Schema& next,
                           std::int64_t time_millis);

// The highest id that a field has ever had, nested or not.
int HighestFieldId(std::string_view json, std::string_view path);

}  // namespace lakesift
