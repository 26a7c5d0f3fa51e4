// Keeps the table options that describe columns in step with the columns. Java Paimon refuses a
// schema whose options name a column that it lacks.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "table/table_snapshot.h"
#include "types/schema.h"

namespace lakesift {

// The lengths of the vectors that columns hold, by name, where they are known.
using VectorLengths = std::map<std::string, std::int64_t>;

// Makes the options that name the column `name` name `new_name`, or without one, drop it. Throws
// kInvalidArgument if an option could not spell the new name.
void RenameInOptions(Schema& schema, const std::string& name,
                     const std::optional<std::string>& new_name);

// The key of the option that gives the column a file index, if there is one.
std::optional<std::string> FileIndexOption(const Schema& schema, const std::string& column);

// Records the metric, and the `dimension` unless it is 0, of a vector column that is about to be
// added to `schema`. That follows the schema of `latest`, whose columns hold `lengths`.
void DescribeAddedVectors(Schema& schema, Field& added, std::int64_t dimension,
                          const TableSnapshot& latest, const VectorLengths& lengths);

// Removes the dimensions for a whole kind of index that fit none of the schema's vector columns.
void RemoveUnusedDimensions(Schema& schema, const VectorLengths& lengths);

}  // namespace lakesift
