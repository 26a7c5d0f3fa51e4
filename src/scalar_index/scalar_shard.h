// The files of one kind that together index one range of a column.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/context.h"
#include "base/row_set.h"
#include "expr/predicate.h"
#include "scalar_index/scalar_index_file.h"

namespace lakesift {

// The estimated cost of a lookup, in nanoseconds.
struct WorkEstimate {
  double run = 0;   // With everything in the cache.
  double load = 0;  // To read and decode what is not there now.
};

// Immutable and safe to share between threads.
class ScalarShard {
 public:
  // At least one file, all of one kind and range.
  explicit ScalarShard(std::vector<ScalarIndexFile> files);

  ScalarIndexKind kind() const { return files_.front().kind; }
  RowRange rows() const { return files_.front().rows; }
  const std::vector<ScalarIndexFile>& files() const { return files_; }
  std::int64_t file_bytes() const { return file_bytes_; }

  // The two calls below take only tests that pass this.
  bool CanAnswer(const ColumnTest& test) const;
  // Reads nothing.
  WorkEstimate Estimate(const ColumnTest& test) const;
  // The indexed rows that pass. Throws kCorrupt naming the file. Gives nothing if a file turns out
  // to have a version or codec that lakesift does not read; SetAsideReason then tells which.
  std::optional<RowSet> Lookup(const ColumnTest& test, Context& context) const;
  // Whether the cache shows that a lookup has read one of its files.
  bool WasOpened() const;

  // Decodes every block and row set, and checks that no row is missing. Throws kCorrupt naming the
  // file, or kUnsupported where Lookup would give nothing.
  void Verify(Context& context) const;

 private:
  double EstimateSelectivity(const KeyTest& test) const;
  bool PrefersComplement(const KeyTest& test, double selectivity) const;
  std::optional<RowSet> Search(const KeyTest& test, Context& context) const;

  std::vector<ScalarIndexFile> files_;
  std::int64_t file_bytes_ = 0;
  std::int64_t row_count_ = 0;
};

// Why a Lookup could not read the file, while the cache remembers it.
std::optional<std::string> SetAsideReason(const ScalarIndexFile& index);

}  // namespace lakesift
