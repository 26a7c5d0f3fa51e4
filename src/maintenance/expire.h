// Removes a branch's old snapshots, and the files that nothing protects any longer.
//
// It first reads all that protects a file, and changes nothing if any of it fails. Then it
//   1. records the indexes' origins, and a journal of the snapshots that are to go;
//   2. removes those snapshots' own files, the oldest first;
//   3. reads what protects files again, which now includes any tag that was made of them;
//   4. removes data and index files, then manifests, then manifest lists;
//   5. removes the journal.
// A run that is killed at any point leaves every snapshot whole, and the next finishes its work.
#pragma once

#include <cstdint>

#include "base/context.h"
#include "lakesift/options.h"
#include "lakesift/report.h"
#include "table/table_store.h"

namespace lakesift {

Report Expire(const TableStore& store, const ExpireOptions& options, Context& context);

// About how many snapshots an Expire with the default options would remove, in a few requests. It
// is 0 if metadata is damaged.
std::int64_t CountExpirable(const TableSnapshot& latest);

}  // namespace lakesift
