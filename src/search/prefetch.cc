#include "search/prefetch.h"

#include "companion/segment.h"
#include "filter/index_prefetch.h"
#include "filter/where.h"
#include "format/manifest.h"
#include "io/thread_pool.h"
#include "search/vector_column.h"
#include "table/companion_files.h"

namespace lakesift {
namespace {

void PrefetchCompanionHeads(const Field& field, const TableFolder& folder,
                            std::span<const IndexEntry> entries, Context& context) {
  const std::vector<CompanionFile> companions = FindCompanions(folder, entries, field);
  ParallelFor(companions.size(), [&](std::size_t i) {
    Segment::Open(companions[i].file, context, companions[i].likely_dimension);
  });
}

void PrefetchShardHeaders(const Field& field, const TableFolder& folder,
                          std::span<const IndexEntry> entries, Context& context) {
  ParallelFor(entries.size(), [&](std::size_t i) {
    const IndexEntry& entry = entries[i];
    if (!entry.global_index || entry.global_index->field_id != field.id) return;
    const std::string meta = entry.global_index->index_meta.value_or("");
    if (!HasVindexHeader(entry.index_type, meta)) return;
    DescribeVindexFile(folder.IndexFileOf(entry), entry.index_type, meta, context);
  });
}

}  // namespace

Predicate PredicateOfAllRead(const SearchOptions& options, const Schema& schema) {
  if (options.similar_to) return {};
  return options.query_params ? SharedPredicateOf(options.where, schema)
                              : PredicateOf(options.where, schema);
}

IndexPrefetch PrefetchForSearch(const SearchOptions& options, Context& context) {
  return [&](const TableFolder& folder, const Schema& schema, std::span<const IndexEntry> entries) {
    const Field& field = ChooseVectorField(schema, options.column);
    RunTogether({[&] { PrefetchShardHeaders(field, folder, entries, context); },
                 [&] {
                   if (options.use_indexes && !options.exact && !options.nprobe)
                     PrefetchCompanionHeads(field, folder, entries, context);
                 },
                 [&] {
                   if (options.use_indexes)
                     PrefetchScalarIndexes(PredicateOfAllRead(options, schema), folder, entries,
                                           context);
                 }});
  };
}

}  // namespace lakesift
