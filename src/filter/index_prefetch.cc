#include "filter/index_prefetch.h"

#include <vector>

#include "format/manifest.h"
#include "io/thread_pool.h"
#include "scalar_index/index_input.h"
#include "scalar_index/scalar_shard.h"

namespace lakesift {
namespace {

void FindFiles(const Predicate& predicate, const TableFolder& folder,
               std::span<const IndexEntry> entries, std::vector<File>& files) {
  for (const Predicate& child : predicate.children) FindFiles(child, folder, entries, files);
  if (predicate.test == nullptr || !predicate.test->field.parents.empty()) return;
  const ColumnTest& test = *predicate.test;
  for (const IndexEntry& entry : entries) {
    if (!entry.global_index || entry.global_index->field_id != test.field.id) continue;
    const std::optional<ScalarIndexKind> kind = ParseScalarIndexKind(entry.index_type);
    if (!kind) continue;
    const ScalarShard shard({ScalarIndexFile::Describe(
        folder.IndexFileOf(entry), *kind, test.field.type, entry.global_index->rows,
        entry.row_count, entry.global_index->index_meta.value_or(""))});
    const ScalarIndexFile& index = shard.files().front();
    if (shard.CanAnswer(test) && !shard.WasOpened() && index.summary.MayHaveRows(ToKeyTest(test))) {
      files.push_back(index.file);
    }
  }
}

}  // namespace

void PrefetchScalarIndexes(const Predicate& predicate, const TableFolder& folder,
                           std::span<const IndexEntry> entries, Context& context) {
  // The filter will need most of them, so they may cost more than the round trip that they save.
  constexpr std::int64_t kMostCost = 3 * kRoundTripCostBytes;
  std::vector<File> files;
  FindFiles(predicate, folder, entries, files);
  std::int64_t cost = 0;
  for (const File& file : files) cost += kRequestCostBytes + TailOf(file).size;
  if (cost > kMostCost) return;
  ParallelFor(files.size(), [&](std::size_t i) {
    const ByteRange tail = TailOf(files[i]);
    files[i].Open(context).ReadAhead({&tail, 1});
  });
}

}  // namespace lakesift
