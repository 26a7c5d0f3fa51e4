// Where the values of deleted and updated rows linger, apart from data files and the index shards
// over them.
#pragma once

#include "base/context.h"
#include "table/table_snapshot.h"

namespace lakesift {

// False only if no row can have been deleted or updated since the table was made or last purged.
// Otherwise a centroid, which all of a column's shards may share, can be such a row's vector.
bool MayHaveRemovedValues(const TableSnapshot& snapshot);

// Whether some of its rows are in no data file any more, as when their partition was dropped.
bool HasGaps(const TableSnapshot& snapshot, const IndexFile& index);

// Whether the index can hold a removed value although no data file under it does.
bool MayOutliveValues(const TableSnapshot& snapshot, const IndexFile& index);

// Whether `latest` has lost rows or values since `base`.
bool HasRemovedValuesSince(const TableSnapshot& base, const TableSnapshot& latest,
                           Context& context);

// Whether the manifests still name removed files with statistics, or in a partition that is gone.
bool ManifestsHoldRemovedValues(const TableSnapshot& snapshot, Context& context);

}  // namespace lakesift
