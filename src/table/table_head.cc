#include "table/table_head.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "base/errors.h"
#include "catalog/catalog_table.h"
#include "io/thread_pool.h"
#include "table/table_rules.h"

namespace lakesift {
namespace {

// What one round of requests sees around a guess.
class Probe {
 public:
  // With `is_listed`, the guess has just come from the folders, and is not checked against them.
  Probe(const TableFolder& folder, HeadGuess guess, bool is_listed)
      : folder_(folder), guess_(guess) {
    const FileSystem& files = folder.file_system();
    const std::int64_t id = guess.snapshot_id.value_or(0);
    const bool checks = !is_listed;
    const std::string schema_path = folder.SchemaPath(guess.schema_id);
    const bool is_first_schema = schema_path == folder.FirstSchemaPath();
    std::optional<VersionedContent> next;
    // Locally these run in order. Snapshots expire from the oldest on, so the later come first.
    files.Overlap({
        [&] { has_later_snapshot_ = checks && files.Stat(folder.SnapshotPath(id + 2)); },
        [&] { next = checks ? files.ReadWithVersion(folder.SnapshotPath(id + 1)) : std::nullopt; },
        [&] {
          if (guess.snapshot_id) snapshot_ = files.ReadWithVersion(folder.SnapshotPath(id));
        },
        [&] { hint_ = checks ? folder.ReadHint("LATEST") : std::nullopt; },
        [&] { has_later_schema_ = checks && files.Stat(folder.SchemaPath(guess.schema_id + 1)); },
        [&] { schema_ = files.ReadWithVersion(schema_path); },
        [&] {
          if (!is_first_schema) first_schema_ = files.Stat(folder.FirstSchemaPath());
        },
    });
    if (is_first_schema && schema_) first_schema_ = schema_->version;
    if (next) {
      snapshot_ = std::move(next);
      guess_.snapshot_id = id + 1;
    }
    if (snapshot_) meta_ = folder.DecodeSnapshot(guess_.snapshot_id.value(), snapshot_->content);
  }

  const std::optional<SnapshotMeta>& meta() const { return meta_; }
  bool has_schema() const { return schema_.has_value(); }

  // The hint shows a guess to be out of date even while the snapshots after it are being expired.
  bool ShowsNewest() const {
    return meta_ && schema_ && !has_later_snapshot_ && !has_later_schema_ && hint_ <= meta_->id &&
           meta_->schema_id <= guess_.schema_id;
  }

  std::optional<HeadGuess> BetterGuess() const {
    if (!hint_) return std::nullopt;
    const std::int64_t schema_id =
        std::max(guess_.schema_id + (has_later_schema_ ? 1 : 0), meta_ ? meta_->schema_id : 0);
    const HeadGuess better{hint_, schema_id};
    return better == guess_ ? std::nullopt : std::optional(better);
  }

  std::shared_ptr<const TableHead> ToHead() const {
    std::vector<TableHead::Witness> witnesses;
    if (meta_) {
      witnesses.push_back({folder_.SnapshotPath(meta_->id + 1)});
      witnesses.push_back({folder_.SnapshotPath(meta_->id), snapshot_.value().version});
    }
    witnesses.push_back({folder_.SchemaPath(guess_.schema_id + 1)});
    // A schema that no snapshot uses can be rolled back by itself.
    if (!meta_ || meta_->schema_id != guess_.schema_id)
      witnesses.push_back({folder_.SchemaPath(guess_.schema_id), schema_.value().version});
    return std::make_shared<const TableHead>(
        SnapshotVersion(folder_.Stamped(first_schema_), meta_,
                        folder_.DecodeSchema(guess_.schema_id, schema_.value().content)),
        std::move(witnesses));
  }

 private:
  const TableFolder& folder_;
  HeadGuess guess_;
  std::optional<VersionedContent> snapshot_;
  std::optional<SnapshotMeta> meta_;
  std::optional<VersionedContent> schema_;
  std::optional<FileVersion> first_schema_;
  std::optional<std::int64_t> hint_;
  bool has_later_snapshot_ = false;
  bool has_later_schema_ = false;
};

std::shared_ptr<const TableHead> FindByListing(const TableFolder& folder) {
  HeadGuess listed;
  folder.file_system().Overlap({[&] { listed.snapshot_id = folder.LatestSnapshotId(); },
                                [&] { listed.schema_id = folder.LatestSchemaId(); }});
  for (;;) {
    const Probe probe(folder, listed, /*is_listed=*/true);
    if (listed.snapshot_id && !probe.meta()) {
      // It may just have expired or been rolled back.
      const std::int64_t missing = *listed.snapshot_id;
      if ((listed.snapshot_id = folder.LatestSnapshotId()) == missing)
        throw Corrupt("{}: it is listed but cannot be read", folder.SnapshotPath(missing));
    } else if (probe.meta() && probe.meta()->schema_id > listed.schema_id) {
      listed.schema_id = probe.meta()->schema_id;
    } else if (!probe.has_schema()) {
      throw Corrupt("{}: the file is missing", folder.SchemaPath(listed.schema_id));
    } else {
      return probe.ToHead();
    }
  }
}

std::optional<SnapshotMeta> NewestInFolder(const TableFolder& folder) {
  for (std::optional<std::int64_t> missing;;) {
    const std::optional<std::int64_t> id = folder.LatestSnapshotId();
    if (!id) return std::nullopt;
    if (std::optional<SnapshotFile> file = folder.FindSnapshot(*id)) return std::move(file->meta);
    if (std::exchange(missing, id) == id)
      throw Corrupt("{}: it is listed but cannot be read", folder.SnapshotPath(*id));
  }
}

std::shared_ptr<const TableHead> FindInCatalog(const TableFolder& folder) {
  const CatalogTable& catalog = *folder.catalog();
  CatalogSchema schema;
  NewestSnapshot newest;
  RunTogether({[&] { schema = catalog.LoadSchema(); }, [&] { newest = catalog.LoadNewest(); }});
  std::optional<SnapshotMeta> meta = newest.is_known ? std::nullopt : NewestInFolder(folder);
  if (newest.snapshot) meta = std::move(newest.snapshot->meta);
  // A change of schema and a commit may have come between the two answers.
  if (meta && meta->schema_id > schema.id) schema = catalog.LoadSchema();
  if (meta && meta->schema_id > schema.id) {
    throw Corrupt("the catalog has schema {} for {}, but its snapshot {} has schema {}", schema.id,
                  catalog.name().ToString(), meta->id, meta->schema_id);
  }
  return std::make_shared<const TableHead>(
      SnapshotVersion(folder.Stamped(), meta, folder.DecodeSchema(schema.id, schema.json)),
      std::vector<TableHead::Witness>());
}

}  // namespace

SnapshotVersion::SnapshotVersion(const TableFolder& stamped, std::optional<SnapshotMeta> snapshot,
                                 const std::shared_ptr<const SchemaFile>& schema_file)
    : folder(stamped.UnderSchema(schema_file)),
      meta(std::move(snapshot)),
      schema(schema_file->schema) {
  // A tag's text may differ from its snapshot's, and the lists have unique names.
  const SnapshotMeta named = meta.value_or(SnapshotMeta());
  owner = schema_file->id.With(folder.SnapshotPath(named.id))
              .With(folder.stamp())
              .With(named.base_manifest_list)
              .With(named.delta_manifest_list)
              .With(named.index_manifest.value_or(""));
}

std::shared_ptr<const TableHead> TableHead::Find(const TableFolder& folder,
                                                 const std::optional<HeadGuess>& guess) {
  if (folder.catalog() != nullptr) return FindInCatalog(folder);
  constexpr int kMostProbes = 2;
  // A local listing costs no more than a guess does.
  std::optional<HeadGuess> next = folder.file_system().is_remote() ? guess : std::nullopt;
  for (int probes = 0; next && probes < kMostProbes; ++probes) {
    const Probe probe(folder, *next, /*is_listed=*/false);
    if (probe.ShowsNewest()) return probe.ToHead();
    next = probe.BetterGuess();
  }
  return FindByListing(folder);
}

TableHead::TableHead(SnapshotVersion version, std::vector<Witness> witnesses)
    : version_(std::move(version)),
      witnesses_(std::move(witnesses)),
      refusal_(ReadRefusal(version_.folder, *version_.schema)) {}

HeadGuess TableHead::AsGuess() const {
  return {version_.meta ? std::optional(version_.meta->id) : std::nullopt, version_.schema->id};
}

bool TableHead::IsStillNewest() const {
  const FileSystem& files = version_.folder.file_system();
  const auto holds = [&](const Witness& witness) {
    return files.Stat(witness.path) == witness.version;
  };
  // No one file shows that a table is still empty: its first snapshots may have expired since.
  if (!version_.meta && version_.folder.LatestSnapshotId()) return false;
  if (!files.is_remote()) return std::ranges::all_of(witnesses_, holds);
  std::atomic<bool> all_hold = true;
  ParallelFor(witnesses_.size(), [&](std::size_t i) {
    if (!holds(witnesses_[i])) all_hold = false;
  });
  return all_hold;
}

}  // namespace lakesift
