// Where a table keeps the values of a BLOB column, and which such columns lakesift handles.
#pragma once

#include <optional>
#include <string>

#include "types/schema.h"

namespace lakesift {

// The options that make columns BLOB in a new table. The third is an older name of the second.
inline constexpr const char* kBlobColumnOptions[] = {"blob-field", "blob-descriptor-field",
                                                     "blob.stored-descriptor-fields"};

// BLOB, or a type that has one inside.
bool HoldsBlobs(const DataType& type);

// Whether the column has files of its own. The other BLOB columns hold references to data that lies
// elsewhere, as bytes in the normal files.
bool IsInBlobFiles(const Schema& schema, const Field& field);

// Nothing for a column that holds no blobs, or whose blobs can be read and written.
std::optional<std::string> WhyBlobsAreRefused(const Schema& schema, const Field& field);
// Throws that as kUnsupported.
void CheckBlobsSupported(const Schema& schema, const Field& field);

// The column as a normal file stores it, in which a BLOB is BYTES.
Field AsStoredInline(Field field);

}  // namespace lakesift
