#include "check/files.h"

#include <arrow/array.h>

#include <atomic>
#include <cmath>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "check/indexes.h"
#include "format/blob_file.h"
#include "io/thread_pool.h"
#include "table/blob_reader.h"
#include "table/column_reader.h"
#include "table/manifest_set.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"

namespace lakesift {
namespace {

bool IsOutside(const ColumnStats& stats, const Value& value) {
  // Writers leave NaN out of the bounds.
  if (const auto* number = std::get_if<double>(&value); number != nullptr && std::isnan(*number)) {
    return false;
  }
  return Compare(value, stats.min) < 0 || (!IsNull(stats.max) && Compare(value, stats.max) > 0);
}

// Decodes every value, and holds it to the statistics by which filters skip the file.
void VerifySource(const TableSnapshot& snapshot, const Field& field, const ColumnSource& source,
                  Context& context) {
  const ColumnStats& stats = source.stats;
  const auto disagreement = [&](std::string_view how) {
    return Corrupt("{} disagrees with its manifest's statistics of column \"{}\": {}",
                   source.file->file.path(), field.name, how);
  };
  const bool has_bounds = !stats.constant && (!IsNull(stats.min) || !IsNull(stats.max));
  std::atomic<std::int64_t> nulls = 0;
  const auto chunks = ChunksOf(snapshot, field, RowSet(source.rows), context);
  ParallelFor(chunks.size(), [&](std::size_t i) {
    const std::shared_ptr<arrow::Array> values = DecodeChunk(chunks[i], field, context);
    nulls += values->null_count();
    for (std::int64_t at = 0; has_bounds && at < values->length(); ++at) {
      if (values->IsValid(at) && IsOutside(stats, ValueAt(*values, at, field.type))) {
        throw disagreement(fmt::format("the row with _ROW_ID {} is outside the bounds",
                                       (chunks[i].rows.begin + at).value));
      }
    }
  });
  if (stats.null_count && stats.row_count == source.rows.size() && *stats.null_count != nulls) {
    throw disagreement(fmt::format("it has {} NULLs, not {}", nulls.load(), *stats.null_count));
  }
}

// Also the values that an update has replaced.
void VerifyBlobs(const TableSnapshot& snapshot, const Field& field, Findings& findings,
                 Context& context) {
  for (const FileGroup& group : snapshot.groups()) {
    for (const DataFile* file : BlobFilesOf(group, field)) {
      if (!group.rows.Contains(file->rows.begin)) continue;
      findings.Try([&] { VerifyBlobFile(file->file.Open(context), file->rows.size()); });
    }
  }
}

void VerifyColumn(const TableSnapshot& snapshot, const Field& field, Findings& findings,
                  Context& context) {
  CheckBlobsSupported(snapshot.schema(), field);
  if (IsInBlobFiles(snapshot.schema(), field))
    return VerifyBlobs(snapshot, field, findings, context);
  ToArrowField(field);  // Throws for a type that cannot be read.
  for (const ColumnSource& source : snapshot.SourcesOf(field)) {
    if (source.file == nullptr) continue;
    findings.Try([&] { VerifySource(snapshot, field, source, context); });
  }
}

// Also the files that no column is read from any more, since other readers open them.
void VerifyGroup(const TableSnapshot& snapshot, const FileGroup& group, Findings& findings,
                 Context& context) {
  for (const auto& file : group.files) {
    findings.data_files += 1;
    findings.Try([&] { file->file.Open(context); });
  }
  findings.Try([&] { snapshot.DeletedRows(RowSet(group.rows), context); });
}

// Without its newest snapshot a table reads as if it had been rolled back. But a rollback lowers
// the hint before it removes anything, so the hint is read last.
void VerifyNewestIsThere(const TableFolder& folder, std::int64_t checked_id) {
  if (folder.LatestSnapshotId().value_or(0) != checked_id) return;
  const std::string hint_path = folder.HintPath("LATEST");
  const std::int64_t hint =
      ParseInt64(Trim(folder.file_system().ReadIfExists(hint_path).value_or(""))).value_or(0);
  if (hint > checked_id && !folder.file_system().Stat(folder.SnapshotPath(hint))) {
    throw Corrupt("{} is missing, though {} names it", folder.SnapshotPath(hint), hint_path);
  }
}

}  // namespace

bool Findings::Try(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kCancelled) throw;
    (error.kind() == ErrorKind::kUnsupported ? unverified : problems).insert(error.what());
    return false;
  }
}

void VerifyManifests(const TableFolder& folder, const SnapshotMeta& meta, Findings& findings,
                     Context& context) {
  for (const auto& [name, size] :
       {std::pair(meta.base_manifest_list, meta.base_manifest_list_size),
        std::pair(meta.delta_manifest_list, meta.delta_manifest_list_size)}) {
    findings.manifests += 1;
    findings.Try([&] {
      const File list = folder.FileAt("manifest/" + name, size.value_or(File::kUnknownSize));
      for (const ManifestListEntry& manifest :
           DecodeManifestList(list.ReadAll(context), list.path())) {
        findings.manifests += 1;
        findings.Try([&] { MergeEntries(folder, {&manifest, 1}, context); });
      }
    });
  }
  findings.manifests += meta.index_manifest ? 1 : 0;
  findings.Try([&] { ReadIndexEntries(folder, meta, context); });
}

void VerifyFiles(const TableSnapshot& snapshot, Findings& findings, Context& context) {
  const TableFolder folder = snapshot.folder().Unshared();
  findings.Try([&] { VerifyNewestIsThere(folder, snapshot.id().value_or(0)); });
  if (const std::optional<SnapshotMeta>& meta = snapshot.meta()) {
    // A tag outlives its snapshot's file, so that may be absent.
    findings.Try([&] { folder.FindSnapshot(meta->id); });
    VerifyManifests(folder, *meta, findings, context);
  }
  std::optional<TableSnapshot> reread;
  findings.Try([&] {
    reread.emplace(folder, snapshot.meta(), folder.ReadSchema(snapshot.schema().id)->schema,
                   CacheOwner::Unique(), context);
  });
  if (!reread) return;

  findings.index_files = std::ssize(reread->index_entries());
  for (const FileGroup& group : reread->groups()) VerifyGroup(*reread, group, findings, context);
  const std::vector<Field>& fields = reread->schema().fields;
  for (const Field& field : fields) {
    context.ReportProgress("verifying columns", &field - fields.data(), std::ssize(fields));
    findings.Try([&] { VerifyColumn(*reread, field, findings, context); });
    findings.Try([&] { VerifyIndexes(*reread, field, findings, context); });
  }
}

}  // namespace lakesift
