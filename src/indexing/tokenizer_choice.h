// Chooses the options of a full-text build, so that all of a column's files tokenize alike. Each
// function needs the full-text library.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "lakesift/options.h"
#include "table/table_snapshot.h"
#include "text/text_options.h"

namespace lakesift {

// Every key that the library takes, with Paimon's prefix. It silently ignores any other.
std::vector<std::string> TextOptionKeys();

// The options of the column's full-text index, stale or not, that are not the defaults. If its
// files differ, those that most rows have.
std::optional<TextOptions> ExistingTokenizer(const TableSnapshot& snapshot, const Field& field,
                                             Context& context);

// The rows of the column's full-text files that were built with other options. Throws
// kInvalidArgument for a bad value.
RowSet RowsOfOtherTokenizers(const TableSnapshot& snapshot, const Field& field,
                             const TextOptions& options, Context& context);

// Whether the column's full-text index, to judge by its first file, is of another format or version
// of Tantivy than the library writes. Each library reads only its own.
bool HasTextIndexOfOtherVersion(const TableSnapshot& snapshot, const Field& field);

}  // namespace lakesift
