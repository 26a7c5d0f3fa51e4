// The statistics that a manifest keeps of a new data file.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "format/manifest.h"
#include "format/parquet/encode.h"
#include "types/schema.h"

namespace lakesift {

// Which statistics a table's options ask for, for each of some columns.
class StatsModes {
 public:
  // Throws kInvalidArgument, naming the option, for a mode that Paimon does not have.
  StatsModes(const Schema& schema, std::span<const Field> fields);

  // Sets the file's statistics from a summary of each field.
  void Record(std::span<const ValueSummary> summaries, DataFileMeta& file) const;

 private:
  struct Column {
    std::size_t index = 0;
    Field field;
    std::int64_t bound_length = 0;  // In characters or bytes; 0 keeps only the count of nulls.
  };

  std::vector<Column> columns_;
};

}  // namespace lakesift
