// The keys of the rows that an upsert or update is given, and the table's rows that have them.
#pragma once

#include <arrow/type_fwd.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "table/table_snapshot.h"

namespace lakesift {

// Keys are equal as in a filter: NaN equals NaN, and -0.0 equals 0.0.
class KeySet {
 public:
  // The fields are scalar.
  explicit KeySet(std::vector<Field> fields);

  std::span<const Field> fields() const { return fields_; }
  // Numbers the batch's rows on from those before. It has the key's columns, without NULLs.
  void Add(const arrow::RecordBatch& batch);
  // Says which key was the first to repeat, and in which rows.
  const std::optional<std::string>& first_repeat() const { return first_repeat_; }

  // Follows the key's columns to their names and types in a later schema, as the calls below need.
  // Throws kConflict if one has been dropped.
  void Adapt(const Schema& schema);

  // The live rows of `within` that have one of the keys.
  RowSet Find(const TableSnapshot& snapshot, const RowSet& within, Context& context) const;
  // For each of the table's rows, the number of the first added row that has its key, or kAbsent.
  std::vector<std::int64_t> Match(const TableSnapshot& snapshot, std::span<const RowId> rows,
                                  Context& context) const;
  static constexpr std::int64_t kAbsent = -1;

 private:
  // The values to look one column up by.
  struct Probe {
    std::vector<Value> values;  // With repeats. Empty once there are too many to list.
    Value least;
    Value greatest;
  };

  void AddColumns(arrow::ArrayVector columns);

  std::vector<Field> fields_;
  std::vector<arrow::ArrayVector> added_;
  std::unordered_map<std::string, std::int64_t> first_rows_;
  std::vector<Probe> probes_;
  std::int64_t row_count_ = 0;
  std::optional<std::string> first_repeat_;
};

}  // namespace lakesift
