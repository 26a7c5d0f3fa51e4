#pragma once

#include <arrow/type_fwd.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

namespace lakesift {

// Holds batches in an unlinked temporary file, which disappears with this object or the process.
// Safe to use from many threads. Throws kIo.
class SpillFile {
 public:
  struct Extent {
    std::int64_t offset = 0;
    std::int64_t size = 0;
  };

  explicit SpillFile(std::shared_ptr<arrow::Schema> schema);
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile();

  Extent Write(const arrow::RecordBatch& batch);
  std::shared_ptr<arrow::RecordBatch> Read(Extent extent) const;
  // The same without a copy: the system reads the pages that are used, and may drop them again.
  // The batches may outlive this object.
  std::vector<std::shared_ptr<arrow::RecordBatch>> Map(std::span<const Extent> extents) const;

 private:
  std::shared_ptr<arrow::RecordBatch> Decode(std::shared_ptr<arrow::Buffer> bytes) const;

  std::shared_ptr<arrow::Schema> schema_;
  std::string subject_;  // For errors.
  int descriptor_ = -1;
  std::atomic<std::int64_t> size_{0};
};

}  // namespace lakesift
