// Reads BTree files of versions 1 and 2, and bitmap and multivalue files with keys in any order.
#pragma once

#include <functional>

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

// Both call `visit` for every key, one at a time and in long ascending runs, and throw as above.
using KeyVisitor = std::function<void(std::string_view key, std::span<const RowId> rows)>;
void ListBTree(const ScalarIndexFile& index, const KeyVisitor& visit, Context& context);
void ListBitmap(const ScalarIndexFile& index, const KeyVisitor& visit, Context& context);

// Whether an earlier search left the file's directory, or dictionary, in the cache.
bool IsBTreeCached(const ScalarIndexFile& index);
bool IsBitmapCached(const ScalarIndexFile& index);

}  // namespace lakesift
