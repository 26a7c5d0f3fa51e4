#include "scalar_index/scalar_shard.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "expr/value_set.h"
#include "scalar_index/index_readers.h"

namespace lakesift {
namespace {

// The cost model, in nanoseconds. It decides between an index and a column scan, so only the rough
// ratios to a scan's costs matter.
constexpr double kCostPerFile = 300;
constexpr double kCostPerRange = 100;
constexpr double kCostPerBTreeRow = 0.6;
constexpr double kCostPerBitmapByte = 0.1;
constexpr double kCostPerScannedKeyByte = 0.15;
constexpr double kCostToOpen = 30'000;
constexpr double kCostPerLoadedByte = 3;
// The assumed size of a stored row id. The rest of a file is counted as keys.
constexpr double kBytesPerRowId = 3;

struct UnreadableFile {
  std::string reason;

  std::size_t bytes() const { return reason.size(); }
};

void SearchFile(const ScalarIndexFile& index, const KeyTest& test, RowCollector& collector,
                Context& context) {
  const auto search = index.kind == ScalarIndexKind::kBTree ? SearchBTree : SearchBitmap;
  search(index, test, collector, context);
}

bool IsCached(const ScalarIndexFile& index) {
  return index.kind == ScalarIndexKind::kBTree ? IsBTreeCached(index) : IsBitmapCached(index);
}

}  // namespace

ScalarShard::ScalarShard(std::vector<ScalarIndexFile> files) : files_(std::move(files)) {
  for (const ScalarIndexFile& index : files_) {
    constexpr std::int64_t kBeyondAnyFile = std::int64_t{1} << 40;
    file_bytes_ += std::clamp<std::int64_t>(index.file.size(), 0, kBeyondAnyFile);
    row_count_ += index.row_count;
  }
}

bool ScalarShard::CanAnswer(const ColumnTest& test) const {
  // A multivalue index cannot tell a NULL array from one that lacks the elements, nor an empty
  // array from one of NULLs.
  const auto* contains = std::get_if<ContainsTest>(&test.test);
  if (kind() == ScalarIndexKind::kMultivalue) {
    return contains != nullptr && !contains->negated && !contains->elements.empty();
  }
  return contains == nullptr;
}

double ScalarShard::EstimateSelectivity(const KeyTest& test) const {
  double rows = 0;
  for (const ScalarIndexFile& index : files_) {
    rows += index.summary.EstimateSelectivity(test) * static_cast<double>(index.row_count);
  }
  return rows / static_cast<double>(std::max<std::int64_t>(row_count_, 1));
}

// Whether to look up the rows that fail, when they are fewer, and invert the result. That is sound
// only if every row of the range is under exactly one key or among the nulls.
bool ScalarShard::PrefersComplement(const KeyTest& test, double selectivity) const {
  return selectivity > 0.5 && test.pattern == nullptr && kind() != ScalarIndexKind::kMultivalue &&
         row_count_ == rows().size();
}

WorkEstimate ScalarShard::Estimate(const ColumnTest& column_test) const {
  const KeyTest test = ToKeyTest(column_test);
  double selectivity = EstimateSelectivity(test);
  if (PrefersComplement(test, selectivity)) selectivity = 1 - selectivity;

  const bool btree = kind() == ScalarIndexKind::kBTree;
  const auto rows = static_cast<double>(row_count_);
  const auto bytes = static_cast<double>(file_bytes_);
  const double key_bytes = std::max(0.0, bytes - kBytesPerRowId * rows);
  WorkEstimate work;
  work.run = kCostPerRange * static_cast<double>(test.ranges.size() + test.elements.size()) +
             selectivity * (btree ? kCostPerBTreeRow * rows : kCostPerBitmapByte * bytes);
  if (test.pattern != nullptr) work.run += kCostPerScannedKeyByte * key_bytes;

  // A bitmap's whole dictionary is read, whatever the test.
  const double fraction_read = btree ? (test.pattern != nullptr ? 1 : selectivity)
                                     : std::max(selectivity, key_bytes / std::max(bytes, 1.0));
  for (const ScalarIndexFile& index : files_) {
    if (!index.summary.MayHaveRows(test)) continue;
    work.run += kCostPerFile;
    if (IsCached(index)) continue;
    work.load +=
        kCostToOpen + kCostPerLoadedByte * fraction_read * static_cast<double>(index.file.size());
  }
  return work;
}

std::optional<RowSet> ScalarShard::Search(const KeyTest& test, Context& context) const {
  RowCollector collector(rows());
  for (const ScalarIndexFile& index : files_) {
    if (!index.summary.MayHaveRows(test)) continue;
    if (SetAsideReason(index)) return std::nullopt;
    try {
      SearchFile(index, test, collector, context);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      LogWarning(fmt::format("the index {} is set aside: {}", index.file.path(), error.what()));
      Cache::Global().Insert<UnreadableFile>({index.id}, {error.what()});
      return std::nullopt;
    }
    context.counters.scalar_index_files += 1;
  }
  return std::move(collector).Finish();
}

std::optional<RowSet> ScalarShard::Lookup(const ColumnTest& column_test, Context& context) const {
  const KeyTest test = ToKeyTest(column_test);
  if (!PrefersComplement(test, EstimateSelectivity(test))) return Search(test, context);
  const std::vector<ValueRange> gaps = Gaps({test.ranges.begin(), test.ranges.end()});
  const std::optional<RowSet> failing = Search({gaps, !test.nulls}, context);
  if (!failing) return std::nullopt;
  return RowSet(rows()) - *failing;
}

bool ScalarShard::WasOpened() const { return std::ranges::any_of(files_, IsCached); }

void ScalarShard::Verify(Context& context) const {
  const ValueRange everything;
  for (const ScalarIndexFile& index : files_) {
    RowCollector collector(rows());
    SearchFile(index, {.ranges = {&everything, 1}, .nulls = true}, collector, context);
    const std::int64_t found = std::move(collector).Finish().size();
    if (index.kind != ScalarIndexKind::kMultivalue && found != index.row_count) {
      throw Corrupt("{}: it has {} rows, but its manifest entry counts {}", index.file.path(),
                    found, index.row_count);
    }
  }
}

std::optional<std::string> SetAsideReason(const ScalarIndexFile& index) {
  const auto unreadable = Cache::Global().Find<UnreadableFile>({index.id});
  return unreadable ? std::optional(unreadable->reason) : std::nullopt;
}

}  // namespace lakesift
