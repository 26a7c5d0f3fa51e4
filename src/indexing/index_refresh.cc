#include "indexing/index_refresh.h"

#include <algorithm>
#include <iterator>
#include <set>

#include "base/text.h"
#include "indexing/index_build.h"
#include "indexing/tokenizer_choice.h"
#include "scalar_index/scalar_index_file.h"
#include "table/open_column_file.h"
#include "table/table_rules.h"
#include "text/text_library.h"
#include "vector/ivf_header.h"

namespace lakesift {
namespace {

std::uint32_t ReadRqBits(const File& file, Context& context) {
  constexpr std::int64_t kOffset = 28;
  const auto bytes = file.Open(context).Read(kOffset, sizeof(std::uint32_t), "the bit width");
  return ByteReader(bytes, file.path(), kOffset).ReadLe<std::uint32_t>("the bit width");
}

bool CanRead(const TableSnapshot& snapshot, const Field& field) {
  return std::ranges::all_of(snapshot.SourcesOf(field), [](const ColumnSource& source) {
    return source.file == nullptr || IsReadableFormat(source.file->format);
  });
}

bool HasTextLibrary() {
  try {
    TextLibrary::Get();
    return true;
  } catch (const Error&) {
    return false;
  }
}

OptionMap OptionsOf(const TableSnapshot& snapshot, const Field& field, const IndexFile& index,
                    Context& context) {
  if (index.kind == kTextIndexKind)
    return ExistingTokenizer(snapshot, field, context).value().ToPaimon();
  if (!ParseIvfKind(index.kind)) return {};
  const VindexHeader header = ReadVindexHeader(index.file, context);
  if (!header.known_version) return {};
  OptionMap options = {{index.kind + ".metric", std::string(MetricName(header.metric))}};
  if (header.magic == VindexMagic::kRq)
    options[index.kind + ".rq.bits"] = std::to_string(ReadRqBits(index.file, context));
  return options;
}

}  // namespace

bool CanRebuild(const TableSnapshot& snapshot, const Field& field, const IndexFile& index) {
  if (!index.set_aside_reason.empty() && !index.is_stale()) return false;
  if (ParseIvfKind(index.kind)) return field.type.is_vector();
  if (index.kind == kTextIndexKind) {
    return field.type.kind == TypeKind::kString && HasTextLibrary() &&
           !HasTextIndexOfOtherVersion(snapshot, field);
  }
  const std::optional<ScalarIndexKind> scalar = ParseScalarIndexKind(index.kind);
  return scalar && CanIndex(*scalar, field.type);
}

std::string_view MissingLibraryHint(std::string_view kind) {
  return kind == kTextIndexKind && !HasTextLibrary() ? " until you pip install 'lakesift[text]'"
                                                     : "";
}

std::string CannotRebuildMessage(const Field& field, const IndexFile& index) {
  return fmt::format("lakesift cannot build the {} index of column \"{}\" again{}; drop it first",
                     index.kind, field.name, MissingLibraryHint(index.kind));
}

std::vector<std::string> FreshIndexesOver(const TableSnapshot& snapshot, const RowSet& rows) {
  std::vector<std::string> names;
  for (const Field& field : snapshot.schema().fields) {
    for (const IndexFile& index : snapshot.IndexesOf(field)) {
      if (index.set_aside_reason.empty() && rows.Intersects(index.rows))
        names.push_back(index.name);
    }
  }
  return names;
}

std::vector<IndexDefinition> IndexDefinitions(const TableSnapshot& snapshot, Context& context) {
  std::vector<IndexDefinition> definitions;
  for (const Field& field : snapshot.schema().fields) {
    std::set<std::string_view> kinds;
    for (const IndexFile& index : snapshot.IndexesOf(field)) {
      if (CanRebuild(snapshot, field, index) && kinds.insert(index.kind).second)
        definitions.push_back({field.id, index.kind, OptionsOf(snapshot, field, index, context)});
    }
  }
  return definitions;
}

void WarnOfIndexesLeftBehind(const TableSnapshot& snapshot, Context& context) {
  for (const Field& field : snapshot.schema().fields) {
    if (snapshot.IndexesOf(field).empty()) continue;
    const bool can_read = CanRead(snapshot, field);
    std::map<std::string_view, RowSet> lacking;
    for (const IndexFile& index : snapshot.IndexesOf(field)) {
      if (!can_read || !CanRebuild(snapshot, field, index))
        lacking.try_emplace(index.kind, snapshot.stored_rows());
    }
    for (auto& [kind, rows] : lacking) {
      for (const IndexFile& index : snapshot.IndexesOf(field)) {
        if (index.kind == kind) rows -= index.is_stale() ? index.fresh_rows : RowSet(index.rows);
      }
      if (const std::int64_t count = snapshot.LiveRows(rows, context).size(); count > 0) {
        context.Warn(fmt::format(
            "the {} index of column \"{}\" lacks {} rows, and lakesift cannot build it{}: use the "
            "engine that did, or replace it",
            kind, field.name, WithCommas(count), MissingLibraryHint(kind)));
      }
    }
  }
}

void BuildIndexes(const TableSnapshot& snapshot, std::span<const IndexDefinition> indexes,
                  Changes& changes, NewFiles& files, Context& context,
                  const RefreshOptions& options) {
  for (const IndexDefinition& index : indexes) {
    const Field* field = snapshot.schema().FindById(index.field_id);
    if (field == nullptr) continue;  // Dropped since.
    const std::span<const IndexFile> listed = snapshot.IndexesOf(*field);
    const auto count = std::ranges::count(listed, index.kind, &IndexFile::kind);
    if (count > 0 && !CanRead(snapshot, *field)) continue;
    IndexPlan plan =
        PlanIndexRefresh(snapshot, *field, index.kind, index.options, options.compacts, context);
    plan.movable_from = options.movable_from;
    BuiltIndex built = BuildPlanned(snapshot, plan, files, context);
    if (built.shards.empty() && count == std::ssize(plan.replaced_files)) {
      context.Warn(fmt::format("column \"{}\" has no value left to index, so its {} index is gone",
                               field->name, index.kind));
    }
    if (options.compacts) JoinCompanions(snapshot, plan, built, files, context);
    AddToChanges(plan, std::move(built), changes);
  }
}

std::optional<std::int64_t> RefreshIndexes(
    const TableStore& store, Context& context,
    const std::optional<std::vector<IndexDefinition>>& indexes) {
  return RetryOnConflict(store, context, [&](const auto& base) -> std::optional<std::int64_t> {
    CheckWritable(base->schema());
    if (!indexes) WarnOfIndexesLeftBehind(*base, context);
    NewFiles files(store.location());
    Changes changes;
    BuildIndexes(*base, indexes ? *indexes : IndexDefinitions(*base, context), changes, files,
                 context);
    if (changes.empty()) return base->id();
    return Commit(store, *base, changes, files, context);
  });
}

}  // namespace lakesift
