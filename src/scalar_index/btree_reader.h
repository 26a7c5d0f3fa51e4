// Reads BTree files of versions 1 and 2.
#pragma once

#include "base/context.h"
#include "scalar_index/key_list.h"
#include "scalar_index/postings.h"
#include "scalar_index/scalar_index_file.h"

namespace lakesift {

// Throws kCorrupt naming the file, or kUnsupported with a reason to set it aside.
void SearchBTree(const ScalarIndexFile& index, const KeyTest& test, RowCollector& collector,
                 Context& context);

// Whether an earlier search left the file's directory in the cache.
bool IsBTreeCached(const ScalarIndexFile& index);

}  // namespace lakesift
