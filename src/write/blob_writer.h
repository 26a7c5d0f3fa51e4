// Writes the values of BLOB columns.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "format/blob_file.h"
#include "format/manifest.h"
#include "types/schema.h"

namespace lakesift {

// A data file that has just been created.
struct NamedOutput {
  std::string name;
  std::unique_ptr<OutputStream> stream;
};

// Writes consecutive rows of one column to files of the table's `blob.target-file-size`.
class BlobColumnWriter {
 public:
  // `create` starts the next file.
  BlobColumnWriter(const Schema& schema, const Field& field, std::function<NamedOutput()> create);

  // Adds `count` rows of a large_binary array.
  void Add(const arrow::Array& values, std::int64_t offset, std::int64_t count, Context& context);
  // Adds rows that keep the values of older files.
  void AddUnchanged(std::int64_t count);
  // Closes the last file, and returns those written since the last call, in the order of their
  // rows.
  std::vector<DataFileMeta> Finish();

 private:
  BlobFileWriter& OpenFile();
  void CloseFile();

  std::string column_;
  std::int64_t schema_id_;
  std::int64_t target_size_;
  std::function<NamedOutput()> create_;
  std::string name_;
  std::optional<BlobFileWriter> file_;
  std::vector<DataFileMeta> closed_;
};

// The values of a `blob-descriptor-field` column as binary, for a normal file. Throws
// kInvalidArgument if one is not a descriptor, since other engines could not read it.
std::shared_ptr<arrow::Array> DescriptorsAsBytes(const arrow::Array& values, const Field& field);

}  // namespace lakesift
