// Gathers rows of a column in memory, and hands them to a writer grouped by ascending key.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/context.h"
#include "base/ids.h"
#include "scalar_index/index_writer.h"
#include "scalar_index/key_codec.h"
#include "types/schema.h"

namespace arrow {
class Array;
}

namespace lakesift {

class KeySorter {
 public:
  // Some kind CanIndex the column. A row of an ARRAY goes under each element that is not NULL.
  explicit KeySorter(const DataType& column);

  // Adds `rows`, which are ascending and above those added before. The value of a row is at
  // row - `first` in `values`, which has the column's ToArrowType.
  void Add(const arrow::Array& values, LocalId first, std::span<const LocalId> rows);

  std::int64_t row_count() const { return row_count_; }
  // The memory that Write will need.
  std::int64_t bytes() const;

  // Returns the file's _INDEX_META. Both zeros go under the key 0.0.
  std::string Write(ScalarIndexWriter& writer, Context& context) &&;

 private:
  // Most types sort by `word` alone. Strings and wide decimals have a text, whose bytes order as
  // the value does, and `word` holds eight of them at a time.
  struct Entry {
    std::uint64_t word;
    LocalId row;
    std::uint32_t text;
  };

  bool has_texts() const { return codec_.is_string() || codec_.is_wide_decimal(); }
  std::string_view TextOf(const Entry& entry) const;
  void AddValue(const arrow::Array& values, std::int64_t index, LocalId row);
  void AddElements(const arrow::Array& lists, std::int64_t index, LocalId row);
  void AddText(std::string_view text, LocalId row);
  void Sort(Context& context);
  void AppendKey(const Entry& entry, std::string& out) const;

  bool has_lists_;
  DataType type_;  // Of the keys.
  KeyCodec codec_;
  std::int64_t row_count_ = 0;
  std::vector<Entry> entries_;
  std::vector<LocalId> null_rows_;
  std::string texts_;
  std::vector<std::size_t> text_offsets_{0};
};

}  // namespace lakesift
