#include "search/prefetch.h"

#include "companion/segment.h"
#include "filter/index_prefetch.h"
#include "filter/where.h"
#include "format/manifest.h"
#include "io/thread_pool.h"
#include "search/routes.h"
#include "table/companion_files.h"
#include "text/text_archive.h"

namespace lakesift {
namespace {

Predicate SharedPredicate(const SearchOptions& options, const Schema& schema) {
  return options.query_params ? SharedPredicateOf(options.where, schema)
                              : PredicateOf(options.where, schema);
}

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

void PrefetchForVectors(const std::optional<std::string>& column, const SearchOptions& options,
                        const TableFolder& folder, const Schema& schema,
                        std::span<const IndexEntry> entries, Context& context) {
  const Field& field = ChooseVectorField(schema, column);
  RunTogether({[&] { PrefetchShardHeaders(field, folder, entries, context); },
               [&] {
                 if (options.use_indexes && !options.exact && !options.nprobe)
                   PrefetchCompanionHeads(field, folder, entries, context);
               }});
}

// Only a small index is worth reading before the filter has told which of its files are needed.
void PrefetchForText(const std::optional<std::string>& column, const TableFolder& folder,
                     const Schema& schema, std::span<const IndexEntry> entries, Context& context) {
  constexpr std::int64_t kMostBytes = 16 << 20;
  const Field& field = ChooseTextField(schema, entries, column);
  std::vector<File> files;
  std::int64_t room = std::min(kMostBytes, Cache::Global().capacity() / 4);
  for (const IndexEntry& entry : entries) {
    if (!IsTextIndexOf(field, entry)) continue;
    room -= files.emplace_back(folder.IndexFileOf(entry)).size();
    if (room < 0) return;
  }
  ParallelFor(files.size(), [&](std::size_t i) { TextArchive::Load(files[i], context); });
}

}  // namespace

Predicate PredicateOfAllRead(const SearchOptions& options, const Schema& schema) {
  // The rows that fail the filter still count towards the statistics of BM25.
  if (options.similar_to || SearchesText(options)) return {};
  return SharedPredicate(options, schema);
}

IndexPrefetch PrefetchForSearch(const Queries& queries, const SearchOptions& options,
                                Context& context) {
  return [&](const TableFolder& folder, const Schema& schema, std::span<const IndexEntry> entries) {
    const std::vector<RouteTarget> routes = TargetsOf(queries, options);
    const auto for_route = [&](std::size_t i) {
      if (!routes[i].is_text) {
        PrefetchForVectors(routes[i].column, options, folder, schema, entries, context);
      } else if (options.use_indexes) {
        PrefetchForText(routes[i].column, folder, schema, entries, context);
      }
    };
    RunTogether({[&] { ParallelFor(routes.size(), for_route); },
                 [&] {
                   if (options.use_indexes && !options.similar_to)
                     PrefetchScalarIndexes(SharedPredicate(options, schema), folder, entries,
                                           context);
                 }});
  };
}

}  // namespace lakesift
