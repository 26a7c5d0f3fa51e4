// Updates a column that is in blob files.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "format/manifest.h"
#include "table/table_snapshot.h"
#include "write/new_files.h"

namespace lakesift {

struct NewBlobs {
  const RowSet& rows;  // Of one group.
  // The values of some of them, which ascend.
  std::function<std::shared_ptr<arrow::Array>(std::span<const RowId>)> take;
  std::int64_t rows_per_take = 0;
};

struct BlobUpdate {
  std::vector<ManifestEntry> written;  // With their row ids.
  std::vector<std::string> removed_files;
};

// Writes files over all of the group's rows, for the commit that follows `latest`. They mark the
// other rows as unchanged, and no old value is read, unless other engines would misread that.
BlobUpdate WriteBlobUpdate(const TableSnapshot& latest, const FileGroup& group, const Field& field,
                           const NewBlobs& blobs, NewFiles& files, Context& context);

}  // namespace lakesift
