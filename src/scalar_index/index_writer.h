// Writes BTree files of version 1 and bitmap and multivalue files, with keys in the order of their
// values.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/ids.h"
#include "io/file_system.h"
#include "scalar_index/scalar_index_file.h"
#include "scalar_index/stored_block.h"

namespace lakesift {

class ScalarIndexWriter {
 public:
  // The stream is empty, outlives the writer and is left open.
  static std::unique_ptr<ScalarIndexWriter> Make(ScalarIndexKind kind, std::int64_t block_size,
                                                 BlockCompression compression, OutputStream& out);
  virtual ~ScalarIndexWriter() = default;

  // Encoded keys come once each and ascending. Each has at least one row.
  virtual void Add(std::string_view key, std::span<const LocalId> rows) = 0;
  // Completes the file and returns its _INDEX_META. A multivalue index has no null rows.
  virtual std::string Finish(std::span<const LocalId> null_rows) = 0;
};

}  // namespace lakesift
