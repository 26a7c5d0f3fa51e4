// What Paimon asks of a table's schema and options, and of whoever writes to it.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "lakesift/options.h"
#include "table/table_snapshot.h"
#include "types/schema.h"

namespace lakesift {

// Throws kUnsupported, naming the cause, if the table has a rule that lakesift's commits would
// break. Call it before writing any file.
void CheckWritable(const Schema& schema);

// The first schema of a table. Throws kInvalidArgument or kUnsupported for one that lakesift could
// not write or Java would refuse.
Schema NewTableSchema(std::vector<Field> fields,
                      const std::map<std::string, std::int64_t>& dimensions,
                      const CreateOptions& options);

// Throws kInvalidArgument unless the table, as it stands in `latest`, may take these new values.
void CheckOptionChanges(const TableSnapshot& latest, const OptionMap& changes);

}  // namespace lakesift
