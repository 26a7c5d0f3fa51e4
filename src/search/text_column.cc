#include "search/text_column.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <ranges>

#include "base/errors.h"
#include "base/text.h"
#include "format/json.h"
#include "format/manifest.h"
#include "table/index_freshness.h"
#include "table/vector_options.h"
#include "text/text_archive.h"

namespace lakesift {
namespace {

// A file is tiny if it has fewer rows than this, and the largest has so many times as many.
constexpr std::int64_t kRowsForOwnStatistics = 1000;
constexpr std::int64_t kTinyRatio = 16;

bool IsText(const Field& field) { return field.type.kind == TypeKind::kString; }

// The column's full-text files, the largest first. Bytes tell that better than rows, which may be
// NULL.
std::vector<const IndexFile*> TextIndexes(const TableSnapshot& snapshot, const Field& field) {
  std::vector<const IndexFile*> indexes;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (index.kind == kTextIndexKind) indexes.push_back(&index);
  }
  std::ranges::stable_sort(indexes, std::greater(),
                           [](const IndexFile* index) { return index->file.size(); });
  return indexes;
}

// Those that an index would be built with. A primary-key table may give the column its own, as a
// JSON object whose keys need no prefix.
TextOptions ConfiguredOptions(const Schema& schema, const Field& field) {
  TextOptions options = TextOptions::FromPaimon(schema.options);
  const auto own = schema.options.find(FieldPrefix(field) + "pk-full-text.index.options");
  if (own == schema.options.end() || Trim(own->second).empty()) return options;
  ReadJson(own->second, "option " + own->first, [&](const Json& object) {
    for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
      options
          .values[key.substr(key.starts_with(kTextOptionPrefix) ? kTextOptionPrefix.size() : 0)] =
          value.is_string() ? value.get<std::string>() : value.dump();
    }
  });
  return options;
}

bool TokenizeAlike(const IndexFile& a, const IndexFile& b, Context& context) {
  // An entry's meta omits defaults, so two that differ may still mean the same.
  return a.meta == b.meta ||
         TextHeader::Read(a.file, context).options == TextHeader::Read(b.file, context).options;
}

TextColumn Describe(const TableSnapshot& snapshot, const Field& field, const SearchOptions& options,
                    Context& context) {
  TextColumn column{.field = field};
  const std::vector<const IndexFile*> indexes = TextIndexes(snapshot, field);
  column.options =
      indexes.empty() || indexes.front()->meta.empty()
          ? ConfiguredOptions(snapshot.schema(), field)
          : TextOptions::FromIndexMeta(indexes.front()->meta, indexes.front()->file.path());
  for (const IndexFile* index : indexes) {
    column.covered |= index->fresh_rows;
    if (!index->set_aside_reason.empty())
      column.set_aside.push_back(fmt::format("{}: {}", index->name, index->set_aside_reason));
  }
  column.raw = options.indexed_only ? column.covered : snapshot.stored_rows();
  if (!options.use_indexes) return column;
  WarnOfSetAside(snapshot, field, column.set_aside);

  const std::int64_t unindexed = column.raw.size() - column.covered.size();
  const IndexFile* largest = nullptr;
  for (const IndexFile* index : indexes) {
    RowSet served = index->fresh_rows & column.raw;
    if (served.empty()) continue;
    if (largest == nullptr) largest = index;
    const std::int64_t rows = std::clamp<std::int64_t>(index->row_count, 0, index->rows.size());
    const bool is_tiny = index != largest && rows < kRowsForOwnStatistics &&
                         rows * kTinyRatio < largest->rows.size() + unindexed;
    if (is_tiny && TokenizeAlike(*index, *largest, context)) continue;
    column.raw -= served;
    column.shards.push_back({index->file, index->rows, std::move(served)});
  }
  return column;
}

}  // namespace

bool IsTextIndexOf(const Field& field, const IndexEntry& entry) {
  return entry.index_type == kTextIndexKind && entry.global_index &&
         entry.global_index->field_id == field.id;
}

const Field& ChooseTextField(const Schema& schema, std::span<const IndexEntry> indexes,
                             const std::optional<std::string>& name) {
  if (name) {
    const Field& field = schema.Resolve(*name);
    if (IsText(field)) return field;
    throw InvalidArgument("column \"{}\" is {}, but a search by text needs STRING, VARCHAR or CHAR",
                          field.name, field.type.ToString());
  }
  std::vector<const Field*> texts;
  std::vector<const Field*> indexed;
  for (const Field& field : schema.fields | std::views::filter(IsText)) {
    texts.push_back(&field);
    if (std::ranges::any_of(indexes, std::bind_front(IsTextIndexOf, std::cref(field))))
      indexed.push_back(&field);
  }
  const std::vector<const Field*>& candidates = indexed.empty() ? texts : indexed;
  if (candidates.size() == 1) return *candidates.front();
  if (candidates.empty()) throw InvalidArgument("the table has no column of text to search");
  throw InvalidArgument("the table has several {} ({}): name the text column to search",
                        indexed.empty() ? "columns of text" : "columns with a full-text index",
                        fmt::join(candidates | std::views::transform(&Field::name), ", "));
}

std::shared_ptr<const TextColumn> TextColumn::Of(const TableSnapshot& snapshot, const Field& field,
                                                 const SearchOptions& options, Context& context) {
  const CacheOwner id = snapshot.cache_owner()
                            .With(static_cast<std::uint64_t>(field.id))
                            .With((options.use_indexes ? 2U : 0U) + (options.indexed_only ? 1 : 0));
  return Cache::Global().GetOrLoad<TextColumn>({id}, context, [&] {
    TextColumn column = Describe(snapshot, field, options, context);
    column.id = id;
    return column;
  });
}

std::size_t TextColumn::bytes() const {
  std::size_t total = raw.bytes() + covered.bytes();
  for (const TextShard& shard : shards) total += shard.file.bytes() + shard.served.bytes();
  for (const std::string& line : set_aside) total += line.size();
  return total;
}

}  // namespace lakesift
