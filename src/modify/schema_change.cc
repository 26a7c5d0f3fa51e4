#include "modify/schema_change.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "catalog/catalog_table.h"
#include "format/manifest.h"
#include "indexing/index_refresh.h"
#include "modify/outdated_names.h"
#include "table/companion_files.h"
#include "table/expiry.h"
#include "table/table_rules.h"
#include "write/commit.h"
#include "write/publish.h"

namespace lakesift {
namespace {

// Field ids.
struct ChangedColumns {
  std::set<int> dropped;
  std::set<int> retyped;
};

ChangedColumns Compare(const Schema& before, const Schema& after) {
  ChangedColumns changed;
  for (const Field& field : before.fields) {
    const Field* next = after.FindById(field.id);
    if (next == nullptr) {
      changed.dropped.insert(field.id);
    } else if (!next->type.SameValues(field.type)) {
      changed.retyped.insert(field.id);
    }
  }
  return changed;
}

bool IsIndexOf(const IndexEntry& entry, const std::set<int>& field_ids) {
  return std::ranges::any_of(field_ids, [&](int id) {
    if (entry.index_type == kCompanionType) return IsCompanionOf(entry.file_name, id);
    if (!entry.global_index) return false;
    const auto& extra_ids = entry.global_index->extra_field_ids;
    return entry.global_index->field_id == id || (extra_ids && std::ranges::count(*extra_ids, id));
  });
}

// False if another commit has changed those indexes meanwhile.
bool TryRemoveIndexes(const TableStore& store, const TableSnapshot& latest,
                      const ChangedColumns& columns, Context& context) {
  Changes changes;
  for (const IndexEntry& entry : latest.index_entries()) {
    if (IsIndexOf(entry, columns.dropped) || IsIndexOf(entry, columns.retyped)) {
      changes.removed_indexes.push_back(entry.file_name);
    }
  }
  if (changes.removed_indexes.empty()) return true;
  try {
    NewFiles files(store.location());
    Commit(store, latest, changes, files, context);
    return true;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kConflict) throw;
    return false;
  }
}

bool Defines(std::span<const IndexDefinition> indexes, int field_id, const std::string& kind) {
  return std::ranges::any_of(indexes, [&](const IndexDefinition& index) {
    return index.field_id == field_id && index.kind == kind;
  });
}

// The indexes of retyped columns that lakesift can build again. Warns of the others.
std::vector<IndexDefinition> IndexesToRebuild(const TableSnapshot& latest,
                                              const std::set<int>& retyped, Context& context) {
  const auto is_affected = [&](const IndexEntry& entry) {
    return entry.global_index && IsIndexOf(entry, retyped);
  };
  if (std::ranges::none_of(latest.index_entries(), is_affected)) return {};
  std::vector<IndexDefinition> indexes = IndexDefinitions(latest, context);
  std::erase_if(indexes, [&](const auto& index) { return !retyped.contains(index.field_id); });
  std::set<std::string> warnings;
  for (const IndexEntry& entry : latest.index_entries()) {
    if (!is_affected(entry)) continue;
    const GlobalIndexMeta& index = *entry.global_index;
    const bool of_several = index.extra_field_ids && !index.extra_field_ids->empty();
    const Field* column = latest.schema().FindById(index.field_id);
    if (column == nullptr || (!of_several && Defines(indexes, column->id, entry.index_type))) {
      continue;
    }
    warnings.insert(fmt::format(
        "the {} index of column \"{}\"{} does not fit the new type, so it is dropped, and lakesift "
        "cannot build it again{}",
        entry.index_type, column->name, of_several ? " and others" : "",
        MissingLibraryHint(entry.index_type)));
  }
  for (const std::string& warning : warnings) context.Warn(warning);
  return indexes;
}

bool TakesNameAway(const Schema& before, const Schema& after) {
  return std::ranges::any_of(before.fields, [&](const Field& field) {
    const Field* now = after.FindById(field.id);
    return now == nullptr || now->name != field.name;
  });
}

class SchemaChange {
 public:
  SchemaChange(const TableStore& store, Context& context) : store_(store), context_(context) {}

  // False if another writer came first.
  bool TryPublish(const TableSnapshot& latest, const SchemaDraft& draft) {
    if (const CatalogTable* catalog = latest.folder().catalog())
      catalog->Refuse("change the columns");
    const std::string json = draft.ToJson();
    const ChangedColumns columns = Compare(latest.schema(), draft.schema());
    std::vector<IndexDefinition> indexes = IndexesToRebuild(latest, columns.retyped, context_);
    context_.CheckCancelledNow();
    if (!TryRemoveIndexes(store_, latest, columns, context_)) return false;
    for (IndexDefinition& index : indexes) {
      if (!Defines(removed_, index.field_id, index.kind)) removed_.push_back(std::move(index));
    }
    const TableFolder& folder = latest.folder();
    if (!Publish(folder.file_system(), folder.SchemaPath(latest.schema().id + 1), json,
                 EqualContent::kMayBeRivals)) {
      return false;
    }
    published_ = true;
    outdates_names_ = TakesNameAway(latest.schema(), draft.schema());
    store_.NoteWrite();
    // Another writer may have indexed a dropped column just before the schema appeared.
    for (Backoff backoff; !columns.dropped.empty(); backoff.Wait(context_)) {
      if (TryRemoveIndexes(store_, *store_.Latest(context_), {columns.dropped}, context_)) break;
    }
    return true;
  }

  // Builds the removed indexes of the columns that remain, and returns the newest snapshot's id.
  std::optional<std::int64_t> Finish() {
    store_.NoteWrite();
    if (outdates_names_) RewriteOutdatedNames(store_, context_);
    const std::shared_ptr<const TableSnapshot> latest = store_.Latest(context_);
    std::erase_if(removed_, [&](const IndexDefinition& index) {
      return latest->schema().FindById(index.field_id) == nullptr;
    });
    return removed_.empty() ? latest->id() : RefreshIndexes(store_, context_, removed_);
  }

  bool is_published() const { return published_; }

  // What a failure leaves behind, if that is not the table as it was.
  std::string DescribeProgress() const {
    if (removed_.empty()) return published_ ? "the schema is changed" : "";
    return fmt::format(
        "{}indexes were dropped for the new type, and create_index (lakesift index) builds them "
        "again",
        published_ ? "the schema is changed, but " : "");
  }

 private:
  const TableStore& store_;
  Context& context_;
  std::vector<IndexDefinition> removed_;  // And not yet built again.
  bool published_ = false;
  bool outdates_names_ = false;
};

}  // namespace

std::optional<std::int64_t> ChangeSchema(
    const TableStore& store, const std::function<SchemaDraft(const TableSnapshot&)>& draft,
    Context& context) {
  SchemaChange change(store, context);
  try {
    for (Backoff backoff;; backoff.Wait(context)) {
      const std::shared_ptr<const TableSnapshot> latest = store.Latest(context);
      CheckWritable(latest->schema());
      try {
        const SchemaDraft next = draft(*latest);
        if (!next.has_changes() || change.TryPublish(*latest, next)) break;
      } catch (const Error& error) {
        if (change.is_published() || !HasExpiredUnder(error, latest->folder(), latest->meta()))
          throw;
      }
    }
    return change.Finish();
  } catch (const Error& error) {
    const std::string progress = change.DescribeProgress();
    if (progress.empty()) throw;
    throw Error(error.kind(), fmt::format("{}: {}", progress, error.what()));
  }
}

}  // namespace lakesift
