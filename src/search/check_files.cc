#include "search/check_files.h"

#include <utility>

#include "base/errors.h"
#include "io/thread_pool.h"
#include "search/check_indexes.h"
#include "table/column_reader.h"
#include "table/manifest_set.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

void VerifyColumn(const TableSnapshot& snapshot, const Field& field, Findings& findings,
                  Context& context) {
  const bool readable = findings.Try([&] { ToArrowField(field); });
  if (!readable) return;
  for (const ColumnSource& source : snapshot.SourcesOf(field)) {
    if (source.file == nullptr) continue;
    findings.Try([&] {
      const auto chunks = ChunksOf(snapshot, field, RowSet(source.rows), context);
      ParallelFor(chunks.size(), [&](std::size_t i) { DecodeChunk(chunks[i], field, context); });
    });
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
