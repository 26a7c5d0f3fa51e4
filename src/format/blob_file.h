// Paimon's `.blob` file, which holds one BLOB column. All numbers are little-endian.
//
//   A record for each value: a magic number, the payload, the record's length as an i64, and a
//     CRC-32 of those three.
//   The index, with a number for each row: its record's length, -1 for NULL, or -2 for a row that
//     an update left unchanged. Each is stored as a zigzag varint of its difference from the last.
//   The index's length as an i32, and the version byte 1.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "io/file.h"

namespace lakesift {

inline constexpr std::string_view kBlobFormat = "blob";

enum class BlobState : std::uint8_t { kValue, kNull, kUnchanged };

class BlobIndex {
 public:
  // Reads only the end of the file. Throws kCorrupt, naming it, unless the index has `row_count`
  // entries whose records fill the rest exactly.
  BlobIndex(const FileReader& file, std::int64_t row_count);

  BlobState StateAt(std::int64_t position) const { return states_[position]; }
  // Where the payload of a row that has a value lies.
  ByteRange PayloadAt(std::int64_t position) const;

  std::size_t bytes() const;

 private:
  std::vector<BlobState> states_;
  std::vector<std::int64_t> offsets_;  // Of each row's record, and of the index.
};

// Fills each piece, which is a whole payload as BlobIndex gives it. They ascend. A remote file's
// requests go out together. Throws kCorrupt, naming the file, for a record that is damaged.
void ReadBlobPayloads(const FileReader& file, std::span<const FileReader::Piece> payloads);

// Reads every record in the same way, a few megabytes at a time.
void VerifyBlobFile(const FileReader& file, std::int64_t row_count);

// Destroying a writer that was not closed removes its file.
class BlobFileWriter {
 public:
  explicit BlobFileWriter(std::unique_ptr<OutputStream> output) : output_(std::move(output)) {}

  void AddValue(std::string_view payload);
  void AddNull();
  void AddUnchanged();
  void Close();

  std::int64_t row_count() const { return row_count_; }
  // Without the index until the file is closed.
  std::int64_t size() const { return size_; }

 private:
  void AddToIndex(std::int64_t entry);
  void Write(std::string_view bytes);

  std::unique_ptr<OutputStream> output_;
  std::string buffered_;
  std::string index_;
  std::int64_t last_entry_ = 0;
  std::int64_t row_count_ = 0;
  std::int64_t size_ = 0;
};

// Whether the bytes start with a serialised BlobDescriptor, which is a URI, an offset and a length.
bool IsBlobDescriptor(std::string_view bytes);

}  // namespace lakesift
