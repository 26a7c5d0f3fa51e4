// The one place that knows which formats of data file can be read.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/context.h"
#include "format/column_file.h"

namespace lakesift {

// Whether OpenColumnFile has an implementation for the format. It may need an extra to be
// installed.
bool IsReadableFormat(std::string_view format);

// `format` is a DataFile's. Throws kUnsupported for one that has no implementation.
std::unique_ptr<const ColumnFile> OpenColumnFile(std::string_view format,
                                                 const StoredColumn& column, Context& context);

// Whether opening a column of the file reads only its metadata. It has about so many `columns`.
bool OpensByMetadata(std::string_view format, const File& file, std::size_t columns,
                     Context& context);

// A value that the file's writer stored under a key. Nothing in a format that cannot be read.
std::optional<std::string> ReadFileProperty(std::string_view format, const File& file,
                                            const std::string& key, Context& context);

}  // namespace lakesift
