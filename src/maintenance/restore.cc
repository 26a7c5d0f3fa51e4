#include "maintenance/restore.h"

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "format/partition.h"
#include "indexing/index_refresh.h"
#include "modify/outdated_names.h"
#include "table/column_sources.h"
#include "table/companion_files.h"
#include "table/expiry.h"
#include "table/updated_rows.h"
#include "write/commit.h"
#include "write/conflicts.h"
#include "write/group_writer.h"

namespace lakesift {
namespace {

// A file is known by its rows too, since Paimon can give them new ids without writing it again.
using FileKey = std::pair<std::string_view, RowRange>;

struct FileInGroup {
  const DataFile* file = nullptr;
  const FileGroup* group = nullptr;
};

std::map<FileKey, FileInGroup> FilesOf(const TableSnapshot& snapshot) {
  std::map<FileKey, FileInGroup> files;
  for (const FileGroup& group : snapshot.groups()) {
    for (const auto& file : group.files) files[{file->name, file->rows}] = {file.get(), &group};
  }
  return files;
}

// A removed file cannot come back under its own name: Paimon's expiry deletes it along with the
// snapshot that removed it, whatever a later one says.
ManifestEntry CopyFile(const Schema& schema, const FileInGroup& source, NewFiles& files,
                       const std::function<void(std::int64_t)>& advance, Context& context) {
  constexpr std::int64_t kBlockBytes = 8 << 20;
  ManifestEntry entry = *source.file->entry;
  const bool is_vector_file = source.file->name.find(".vector.") != std::string::npos;
  entry.file.file_name = fmt::format("data-{}-0{}.{}", NewUuid(), is_vector_file ? ".vector" : "",
                                     source.file->format);
  entry.file.external_path = std::nullopt;
  entry.file.extra_files.clear();  // They only speed up reads.
  // Nobody may take it for a compaction of the files that it replaces.
  entry.file.file_source = 0;
  const std::string folder =
      BucketFolderSpellings(schema, source.group->partition, entry.bucket)[0];
  const FileReader input = source.file->file.Open(context);
  const auto output = files.Create(folder + "/" + entry.file.file_name);
  for (std::int64_t offset = 0; offset < entry.file.file_size; offset += kBlockBytes) {
    const std::int64_t size = std::min(kBlockBytes, entry.file.file_size - offset);
    output->Write(AsText(input.Read(offset, size, "a block to copy")));
    advance(size);
  }
  output->Close();
  return entry;
}

bool HaveSameSources(const TableSnapshot& a, const TableSnapshot& b, const Field& field,
                     RowRange rows) {
  const auto identity = [](const ColumnSource& source) {
    return FileKey(source.file != nullptr ? std::string_view(source.file->name) : "", source.rows);
  };
  return std::ranges::equal(a.SourcesIn(field, rows), b.SourcesIn(field, rows), {}, identity,
                            identity);
}

std::vector<std::string_view> IndexNames(const TableSnapshot& snapshot) {
  std::vector<std::string_view> names;
  for (const IndexEntry& entry : snapshot.index_entries()) {
    if (!entry.deletion_vectors) names.emplace_back(entry.file_name);
  }
  return names;
}

// One attempt. `target` has the schema of `base`.
class Restoration {
 public:
  Restoration(const TableStore& store, const TableSnapshot& base, const TableSnapshot& target,
              Context& context)
      : store_(store),
        base_(base),
        target_(target),
        context_(context),
        files_(store.location()),
        wanted_(FilesOf(target)),
        deleted_(target.DeletedRows(target.stored_rows(), context)),
        repair_(WriteNameRepair(target, files_, context)) {
    const std::set<std::string_view> replaced(repair_.removed_files.begin(),
                                              repair_.removed_files.end());
    std::erase_if(wanted_, [&](const auto& file) { return replaced.contains(file.first.first); });
  }

  std::optional<std::int64_t> Run() {
    Changes changes = DataChanges(base_);
    if (changes.empty()) return base_.id();
    SortIndexes();
    if (const auto definitions = IndexDefinitions(base_, context_); !definitions.empty()) {
      NewFiles scratch(store_.location());
      const auto staged = Stage(base_, WithIndexes(std::move(changes)), scratch, context_);
      BuildIndexes(*staged, definitions, indexes_, files_, context_);
    }
    const auto rebase = [&](const TableSnapshot& latest) {
      CheckNotRolledBack(base_, latest);
      if (latest.schema().id != base_.schema().id || IndexNames(latest) != IndexNames(base_))
        throw Conflict("the table's columns or indexes have changed while it was being restored");
      return WithIndexes(DataChanges(latest));
    };
    return CommitRebased(store_, base_, rebase, files_, context_);
  }

 private:
  Changes WithIndexes(Changes changes) const {
    changes.added_indexes = indexes_.added_indexes;
    changes.added_companions = indexes_.added_companions;
    changes.removed_indexes = indexes_.removed_indexes;
    changes.confirmed_indexes = indexes_.confirmed_indexes;
    return changes;
  }

  Changes DataChanges(const TableSnapshot& latest) {
    Changes changes{.rewritten_files = repair_.written, .operation = Operation::kRestore};
    const std::map<FileKey, FileInGroup> present = FilesOf(latest);
    for (const auto& [key, file] : present) {
      if (!wanted_.contains(key)) changes.removed_files.emplace_back(key.first);
    }
    std::vector<FileInGroup> missing;
    for (const auto& [key, file] : wanted_) {
      if (!present.contains(key) && !copies_.contains(file.file)) missing.push_back(file);
    }
    Copy(missing);
    for (const auto& [file, copy] : copies_) {
      if (present.contains({file->name, file->rows}))
        throw Conflict("another commit has brought {} back meanwhile", file->name);
      changes.placed_files.push_back(copy);
    }
    std::ranges::stable_sort(changes.placed_files, {},
                             [](const ManifestEntry& entry) { return entry.file.first_row_id; });

    const RowSet deleted_now = latest.DeletedRows(latest.stored_rows(), context_);
    changes.deleted_rows = deleted_ - deleted_now;
    changes.undeleted_rows = (deleted_now - deleted_) & target_.stored_rows();
    const RowSet live_now = latest.stored_rows() - deleted_now;
    const RowSet live_then = target_.stored_rows() - deleted_;
    changes.rows =
        RowChanges{.added = (live_then - live_now).size(),
                   .deleted = (live_now - live_then).size(),
                   .updated = (UpdatedSinceTarget(latest) & live_now & live_then).size()};
    return changes;
  }

  void Copy(std::span<const FileInGroup> missing) {
    if (!missing.empty()) CheckPortablePartitions(base_.schema());
    std::vector<std::int64_t> bytes;
    std::int64_t total = 0;
    for (const FileInGroup& source : missing) total += bytes.emplace_back(source.file->file.size());
    Counter done;
    const auto advance = [&](std::int64_t size) {
      done += size;
      context_.ReportProgress("restoring", done.value(), total);
    };
    std::vector<ManifestEntry> entries(missing.size());
    ForEachRewrite(bytes, [&](std::size_t i) {
      entries[i] = CopyFile(base_.schema(), missing[i], files_, advance, context_);
    });
    for (std::size_t i = 0; i < missing.size(); ++i) copies_[missing[i].file] = entries[i];
  }

  // As far as it shows: compaction leaves no trace of the updates that it merged.
  RowSet UpdatedSinceTarget(const TableSnapshot& latest) const {
    const auto is_known = [&](const ColumnSource& source) {
      const DataFile& file = *source.file;
      return file.entry->file.file_source == 1 || SequenceNumberOf(source) <= target_.id() ||
             wanted_.contains({file.name, file.rows});
    };
    RowSet rows;
    for (const Field& field : latest.schema().fields) {
      for (const ColumnSource& source : latest.SourcesOf(field)) {
        if (target_.stored_rows().Intersects(source.rows))
          rows |= RowsChangedSince(latest, source, is_known, context_);
      }
    }
    return rows;
  }

  // Whether an index file that the target does not list is right for it all the same.
  bool FitsTarget(const Field& field, const IndexFile& index, const RowSet& undeleted) const {
    // It lacks the rows that were deleted when it was built.
    const bool has_all_rows =
        index.row_count == index.rows.size() || !undeleted.Intersects(index.rows);
    return index.set_aside_reason.empty() && has_all_rows &&
           target_.stored_rows().CountIn(index.rows) == index.rows.size() &&
           HaveSameSources(base_, target_, field, index.rows);
  }

  // The codes for compressed shards come from the table, and so lack the rows that were deleted or
  // stale when they were made.
  void RemoveLaterCodes(const Field& field, const RowSet& undeleted) {
    const bool may_lack_rows = std::ranges::any_of(base_.IndexesOf(field), [&](const auto& index) {
      return index.kind != "ivf-flat" && (undeleted.Intersects(index.rows) ||
                                          !HaveSameSources(base_, target_, field, index.rows));
    });
    if (!may_lack_rows) return;
    const std::vector<CompanionFile> earlier = FindCompanions(target_, field);
    for (const CompanionFile& companion : FindCompanions(base_, field)) {
      if (std::ranges::count(earlier, companion.name, &CompanionFile::name) == 0)
        indexes_.removed_indexes.push_back(companion.name);
    }
  }

  // Keeps the index files that are right for the target, and removes the others.
  void SortIndexes() {
    const RowSet undeleted = base_.DeletedRows(base_.stored_rows(), context_) - deleted_;
    std::set<std::string> staying;
    for (const Field& field : base_.schema().fields) {
      std::map<std::string_view, const IndexFile*> listed;
      for (const IndexFile& index : target_.IndexesOf(field)) listed[index.name] = &index;
      RemoveLaterCodes(field, undeleted);
      std::set<std::string_view> lost_kinds;
      for (const IndexFile& index : base_.IndexesOf(field)) {
        const auto found = listed.find(index.name);
        const IndexFile* then =
            found != listed.end() && found->second->rows == index.rows ? found->second : nullptr;
        if (then != nullptr ? then->is_stale() : !FitsTarget(field, index, undeleted)) {
          if (!CanRebuild(base_, field, index)) lost_kinds.insert(index.kind);
          continue;
        }
        staying.insert(index.name);
        if ((then != nullptr ? *then : index).set_aside_reason.empty())
          indexes_.confirmed_indexes.push_back(index.name);
      }
      for (const std::string_view kind : lost_kinds) {
        context_.Warn(
            fmt::format("the restore drops files of the {} index of column \"{}\", which lakesift "
                        "cannot build{}",
                        kind, field.name, MissingLibraryHint(kind)));
      }
    }
    for (const IndexEntry& entry : base_.index_entries()) {
      if (entry.global_index && !staying.contains(entry.file_name))
        indexes_.removed_indexes.push_back(entry.file_name);
    }
  }

  const TableStore& store_;
  const TableSnapshot& base_;
  const TableSnapshot& target_;
  Context& context_;
  NewFiles files_;
  std::map<FileKey, FileInGroup> wanted_;
  RowSet deleted_;
  NameRepair repair_;  // The target may be from before a rename.
  std::map<const DataFile*, ManifestEntry> copies_;
  Changes indexes_;
};

}  // namespace

std::optional<std::int64_t> Restore(const TableStore& store, const RestoreOptions& options,
                                    Context& context) {
  if (options.snapshot.has_value() == options.tag.has_value())
    throw InvalidArgument("restore needs exactly one of snapshot and tag");
  return RetryOnConflict(store, context, [&](const auto& base) {
    CheckWritable(base->schema());
    const std::optional<SnapshotMeta> meta =
        store.Find({.snapshot = options.snapshot, .tag = options.tag}, context)->meta();
    if (meta.value().id > base->id())
      throw Conflict("snapshot {} is newer than the table's newest", meta->id);
    try {
      return Restoration(store, *base, *store.At(meta, base->schema().id, context), context).Run();
    } catch (const Error& error) {
      throw BlameExpiry(error, base->folder(), meta);
    }
  });
}

}  // namespace lakesift
