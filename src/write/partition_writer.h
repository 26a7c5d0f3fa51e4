// Writes the rows of one partition to data files of the size that the table asks for.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "format/manifest.h"
#include "format/parquet/writer.h"
#include "write/blob_writer.h"
#include "write/new_files.h"
#include "write/value_stats.h"

namespace lakesift {

// The most that a row group's values take in memory, which bounds what a write buffers.
inline constexpr std::int64_t kRowGroupBytes = 64 << 20;

// The columns that share a file.
struct ColumnGroup {
  std::vector<Field> fields;
  std::vector<int> columns;  // Their places in a batch.
  StatsModes stats;
  std::int64_t target_size = 0;
  std::string extension;
};

// How a table's options want new data files written. Throws if they cannot be followed.
struct FilePlan {
  explicit FilePlan(const Schema& table_schema);
  // For batches of only these columns, whose files never end for their size. None is in blob files.
  FilePlan(const Schema& table_schema, std::span<const Field> fields);

  const Schema& schema;
  ParquetCodec codec;
  // The normal file's, and then those of a dedicated vector file if the table has them.
  std::vector<ColumnGroup> groups;
  // By their places in a batch: the BLOB columns that have files of their own, and the others.
  std::map<int, Field> blob_columns;
  std::map<int, Field> descriptor_columns;
  bool has_all_columns = true;
  std::string name_prefix;
  mutable std::atomic<std::int64_t> file_count{0};

 private:
  FilePlan(const Schema& table_schema, std::span<const Field> fields, bool are_all);
};

// A vector file ends where its normal file does, when either is full: pypaimon misreads a normal
// file that has several. Blob files end there too, but also when they are full themselves.
class PartitionWriter {
 public:
  // `plan` and `files` must outlive it.
  PartitionWriter(const FilePlan& plan, std::span<const Value> partition, NewFiles& files);

  bool has_open_files() const { return !open_.empty(); }
  // Every call starts a row group.
  void Write(std::span<const BatchSlice> rows, Context& context);
  // A later Write starts new ones.
  void CloseFiles(const std::map<std::string, std::string>& properties = {});
  // Of the closed files; each normal one is followed by its vector and blob files.
  const std::vector<ManifestEntry>& entries() const { return entries_; }

  // For a caller that writes a column's blob files by itself. This must outlive the writer, and not
  // move.
  BlobColumnWriter StartBlobColumn(const Field& field);
  ManifestEntry EntryOf(DataFileMeta file) const;

 private:
  struct OpenFile {
    std::unique_ptr<ParquetWriter> writer;
    std::string name;
  };

  NamedOutput CreateFile(std::string_view extension);
  void OpenFiles();
  void AddRowGroup(std::span<const BatchSlice> rows, Context& context);

  const FilePlan& plan_;
  NewFiles& files_;
  std::string partition_;
  std::string folder_;
  std::vector<OpenFile> open_;                  // One for each of the plan's groups, or none.
  std::map<int, BlobColumnWriter> open_blobs_;  // As FilePlan::blob_columns, or none.
  std::vector<ManifestEntry> entries_;
};

}  // namespace lakesift
