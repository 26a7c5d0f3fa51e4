// Index files spelt out from the format's description, in the variants that lakesift never writes.
#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "base/row_set.h"
#include "expr/predicate.h"
#include "scalar_index/scalar_shard.h"
#include "support/test_support.h"

namespace lakesift {

using Rows = std::vector<std::uint32_t>;

struct FileSpec {
  std::vector<std::pair<std::string, Rows>> keys;  // Ascending by value.
  Rows nulls;
  std::uint32_t version = 1;
  std::uint8_t codec = 0;  // Other than 0, 1 and 2, it only marks the data blocks.
  std::size_t keys_per_block = 3;
  bool byte_order = false;  // As pypaimon sorts a bitmap's keys.
};

std::string BTreeBytes(const FileSpec& spec);
std::string BitmapBytes(FileSpec spec);
std::string MetaBytes(const FileSpec& spec);

std::string IntKey(std::int32_t value);
std::string DoubleKey(double value);

// Files that describe `size` rows from kFirstRow on.
class TestIndexes {
 public:
  static constexpr RowId kFirstRow{70'000};

  TestIndexes(DataType type, std::int64_t size) : type_(std::move(type)), size_(size) {}

  ScalarIndexFile Add(ScalarIndexKind kind, const std::string& bytes, const std::string& meta,
                      std::int64_t row_count);
  ScalarIndexFile Add(ScalarIndexKind kind, const FileSpec& spec);
  ColumnTest Test(const std::string& sql_on_x) const;
  // Local ids.
  Rows Lookup(const ScalarShard& shard, const std::string& sql_on_x);

  Context context;

 private:
  TempDir folder_;
  DataType type_;
  std::int64_t size_;
  int files_ = 0;
};

}  // namespace lakesift
