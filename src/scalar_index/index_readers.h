// Reads BTree files of versions 1 and 2, and bitmap and multivalue files with keys in any order.
#pragma once

#include "base/context.h"
#include "scalar_index/key_list.h"
#include "scalar_index/postings.h"
#include "scalar_index/scalar_index_file.h"

namespace lakesift {

// Both throw kCorrupt naming the file, or kUnsupported with a reason to set it aside.
void SearchBTree(const ScalarIndexFile& index, const KeyTest& test, RowCollector& collector,
                 Context& context);
void SearchBitmap(const ScalarIndexFile& index, const KeyTest& test, RowCollector& collector,
                  Context& context);

// Whether an earlier search left the file's directory, or dictionary, in the cache.
bool IsBTreeCached(const ScalarIndexFile& index);
bool IsBitmapCached(const ScalarIndexFile& index);

}  // namespace lakesift
