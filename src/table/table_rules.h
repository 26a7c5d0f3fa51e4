// Paimon's rules for a table's schema and options, and for its writers.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "lakesift/error.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"
#include "types/schema.h"

namespace lakesift {

// Throws kUnsupported for a primary-key table, in whose folder lakesift changes nothing.
void CheckNoPrimaryKey(const Schema& schema);

// The kUnsupported error for a table whose options make Paimon read other rows than lakesift would.
// As in Java, the options of the `newest` schema hold for every snapshot.
std::optional<Error> ReadRefusal(const TableFolder& folder, const Schema& newest);

// Throws kUnsupported if an option asks more of a new tag than lakesift does.
void CheckTaggable(const Schema& schema);

// Throws kUnsupported, naming the cause, if the table has a rule that lakesift's commits would
// break. Call it before writing any file.
void CheckWritable(const Schema& schema);

// Turns each VECTOR in the type into an ARRAY. pypaimon cannot write a NULL to a VECTOR column and
// read it back, while every engine handles ARRAY.
void VectorsToArrays(DataType& type);

// The first schema of a table. Throws kInvalidArgument or kUnsupported for one that lakesift could
// not write or Java would refuse.
Schema NewTableSchema(std::vector<Field> fields,
                      const std::map<std::string, std::int64_t>& dimensions,
                      const CreateOptions& options);

struct OptionChanges {
  OptionMap set;
  std::vector<std::string> unset;
};

// Throws kInvalidArgument unless the table, as it stands in `latest`, may take the changes.
void CheckOptionChanges(const TableSnapshot& latest, const OptionChanges& changes);

}  // namespace lakesift
