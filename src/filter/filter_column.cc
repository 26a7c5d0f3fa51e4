#include "filter/filter_column.h"

#include <algorithm>
#include <map>
#include <utility>

#include "filter/small_shards.h"
#include "io/cache.h"
#include "table/index_freshness.h"
#include "table/source_chunks.h"
#include "text/text_options.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

// A load fills the cache, so its cost is spread over this many queries. More would favour whatever
// is fastest when warm, and fewer whatever is fastest when cold.
constexpr double kQueriesPerLoad = 16;
constexpr std::int64_t kDefaultScanLimit = std::int64_t{256} << 20;  // Paimon's.

// Costs are rough nanoseconds, in proportion to those of ScalarShard::Estimate.
constexpr double kCostPerScan = 1500;
constexpr double kCostToOpenColumn = 100'000;  // In each data file.
constexpr double kRowsPerChunk = 65536;        // Reading one row decodes its whole chunk.
// Up to this many ranges are compared with SIMD. More are searched for each row.
constexpr std::size_t kMostRangesForSimd = 8;

struct RowCosts {
  double dense;     // For each row of a chunk, when all are tested.
  double selected;  // For each candidate, when only those are.
  double load;      // For each row of a chunk that is not cached.
};

RowCosts CostsOf(const ColumnTest& test) {
  if (std::holds_alternative<PatternTest>(test.test)) return {1, 25, 25};
  const auto* set = std::get_if<ValueSet>(&test.test);
  if (set == nullptr) return {8, 20, 40};
  const bool text = test.field.type.kind == TypeKind::kString;
  if (set->ranges.size() > kMostRangesForSimd) return {15, 40, text ? 25.0 : 10.0};
  return text ? RowCosts{2, 15, 25} : RowCosts{0.4, 15, 10};
}

std::string ScanLimitOption(ScalarIndexKind kind) {
  return fmt::format("{}-index.fallback-scan-max-size", ScalarIndexKindName(kind));
}

// Adds the files of one kind and range, unless one of them cannot be used.
void AddShard(const Field& field, ScalarIndexKind kind, std::span<const IndexFile* const> entries,
              FilterColumn& column) {
  RowSet fresh_rows = entries.front()->fresh_rows;
  for (const IndexFile* entry : entries) {
    fresh_rows &= entry->fresh_rows;
    if (!entry->set_aside_reason.empty()) {
      column.set_aside.push_back(SetAsideNote(entry->file, entry->set_aside_reason));
    }
  }
  // Keys of a stale file may be of another type, so not even its metadata is decoded.
  if (fresh_rows.empty()) return;
  std::vector<ScalarIndexFile> files;
  for (const IndexFile* entry : entries) {
    try {
      files.push_back(ScalarIndexFile::Describe(entry->file, kind, field.type, entry->rows,
                                                entry->row_count, entry->meta));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      column.set_aside.push_back(SetAsideNote(entry->file, error.what()));
    }
  }
  if (files.size() < entries.size()) return;
  const bool all_fresh = fresh_rows.size() == entries.front()->rows.size();
  column.shards.push_back({ScalarShard(std::move(files)), std::move(fresh_rows), all_fresh});
}

void AddIndexes(const TableSnapshot& snapshot, const Field& field, FilterColumn& column) {
  std::map<std::pair<ScalarIndexKind, RowRange>, std::vector<const IndexFile*>> shards;
  for (const IndexFile& entry : snapshot.IndexesOf(field)) {
    if (const auto kind = ParseScalarIndexKind(entry.kind)) {
      shards[{*kind, entry.rows}].push_back(&entry);
    } else if (!field.type.is_vector() && entry.kind != kTextIndexKind) {
      column.set_aside.push_back(SetAsideNote(entry.file, entry.set_aside_reason));
    }
  }
  for (const auto& [key, entries] : shards) AddShard(field, key.first, entries, column);
  const auto kind_of = [](const FreshShard& fresh) { return fresh.shard.kind(); };
  for (std::span<const FreshShard> left = column.shards; !left.empty();) {
    const auto end = std::ranges::upper_bound(left, kind_of(left[0]), {}, kind_of);
    column.kinds.push_back(GroupShards({left.begin(), end}, left.data() - column.shards.data()));
    left = {end, left.end()};
  }
}

}  // namespace

std::size_t FilterColumn::bytes() const {
  constexpr std::size_t kBytesPerFile = sizeof(ScalarIndexFile) + 256;  // With its path and keys.
  std::size_t total = set_aside.size() * kBytesPerFile;
  for (const FreshShard& fresh : shards) {
    total += fresh.fresh_rows.bytes() + fresh.shard.files().size() * kBytesPerFile;
  }
  for (const ShardsOfKind& kind : kinds) {
    total += kind.fresh_in_runs.bytes() + std::span(kind.others).size_bytes();
    for (const PartRun& run : kind.runs) total += run.bytes();
  }
  return total;
}

std::shared_ptr<const FilterColumn> FilterColumn::Of(const TableSnapshot& snapshot,
                                                     const Field& field, bool with_indexes) {
  const CacheKey key{snapshot.cache_owner().With(IdOf(field)), with_indexes ? 1 : 0};
  return Cache::Global().GetOrLoad<FilterColumn>(key, [&] {
    FilterColumn column;
    column.is_partition_key = PartitionKeyOf(snapshot.schema(), field).has_value();
    column.files_per_row =
        static_cast<double>(snapshot.groups().size()) /
        static_cast<double>(std::max<std::int64_t>(snapshot.stored_rows().size(), 1));
    if (with_indexes) AddIndexes(snapshot, field, column);
    WarnOfSetAside(snapshot, field, column.set_aside);
    return column;
  });
}

std::string SetAsideNote(const File& file, std::string_view reason) {
  return fmt::format("{}: {}", file.path().substr(file.path().rfind('/') + 1), reason);
}

double Weigh(WorkEstimate work) { return work.run + work.load / kQueriesPerLoad; }

WorkEstimate EstimateScan(const FilterColumn& column, const ColumnTest& test,
                          std::int64_t candidates, std::int64_t span) {
  const RowCosts costs = CostsOf(test);
  const auto wanted = static_cast<double>(candidates);
  const auto all = static_cast<double>(span);
  WorkEstimate work{.run = kCostPerScan + std::min(costs.dense * all, costs.selected * wanted)};
  if (!column.scanned->load(std::memory_order_relaxed)) {
    const double files = std::max(1.0, std::min(wanted, all * column.files_per_row));
    work.load = kCostToOpenColumn * files + costs.load * std::min(all, wanted * kRowsPerChunk);
  }
  return work;
}

bool ScansDensely(const ColumnTest& test, std::int64_t candidates, std::int64_t span) {
  const RowCosts costs = CostsOf(test);
  return costs.dense * static_cast<double>(span) <=
         costs.selected * static_cast<double>(candidates);
}

IndexChoice IndexChoice::FasterIndex(ScalarIndexKind kind, double cost) {
  return {Way::kIndex, kind, cost, "the {0} index should be faster than reading the column"};
}

std::string IndexChoice::Explain() const {
  return fmt::format(fmt::runtime(reason), ScalarIndexKindName(kind), ScanLimitOption(kind));
}

IndexChoice ChooseIndex(const Schema& schema, const FilterColumn& column, const ScalarShard& shard,
                        const ColumnTest& test, std::int64_t candidates, ScalarIndexUse index_use) {
  using enum IndexChoice::Way;
  const ScalarIndexKind kind = shard.kind();
  const double scan = Weigh(EstimateScan(column, test, candidates, shard.rows().size()));
  if (!shard.CanAnswer(test)) return {kScan, kind, scan, "a {0} index cannot answer this test"};
  if (std::holds_alternative<PatternTest>(test.test)) {
    const std::int64_t limit = schema.ByteSizeOption(ScanLimitOption(kind), kDefaultScanLimit);
    if (limit <= 0 || shard.file_bytes() > limit)
      return {kScan, kind, scan, "the {0} index is too large to scan under {1}"};
  }
  const double lookup = Weigh(shard.Estimate(test));
  if (index_use == ScalarIndexUse::kAlways)
    return {kIndex, kind, lookup, "the {0} index was asked for"};
  if (lookup <= scan) return IndexChoice::FasterIndex(kind, lookup);
  return {kScan, kind, scan, "reading the column should be faster than the {0} index"};
}

}  // namespace lakesift
