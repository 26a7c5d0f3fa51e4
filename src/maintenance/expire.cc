#include "maintenance/expire.h"

#include <algorithm>
#include <chrono>
#include <set>
#include <thread>
#include <utility>

#include "base/errors.h"
#include "format/commit_record.h"
#include "maintenance/expire_report.h"
#include "maintenance/file_usage.h"
#include "maintenance/garbage.h"
#include "maintenance/held_rows.h"
#include "maintenance/index_evidence.h"
#include "maintenance/journal.h"
#include "maintenance/retention.h"
#include "table/table_rules.h"
#include "write/publish.h"

namespace lakesift {
namespace {

using Clock = std::chrono::steady_clock;

std::set<std::string> IdentitiesOf(const Holders& holders, std::size_t first_snapshot = 0) {
  std::set<std::string> identities;
  for (const Holder& holder : std::span(holders.snapshots).subspan(first_snapshot)) {
    identities.insert(holder.Identity());
  }
  for (const Holder& holder : holders.others) identities.insert(holder.Identity());
  return identities;
}

class Expiry {
 public:
  Expiry(const TableSnapshot& latest, const ExpireOptions& options, Context& context)
      : latest_(latest),
        folder_(latest.folder()),
        root_(folder_.location().path),
        retention_(options, latest.schema()),
        context_(context),
        usage_(folder_, context),
        outcome_{.dry_run = options.dry_run} {}

  ExpireOutcome Run() {
    // These two are read before the holders. A journal's snapshot that is tagged, and an index
    // whose origin is recorded, are then sure to be among those.
    journals_ = ReadJournals(folder_);
    origins_ = ReadIndexOrigins(folder_);
    Survey(/*chooses_snapshots=*/true);
    // Without a snapshot, every file would pass for an orphan.
    if (holders_.snapshots.empty()) return outcome_;
    const Clock::time_point seen_at = Clock::now();
    for (const Journal& journal : journals_) usage_.Retire(journal.retired);
    const std::vector<Holder> retiring = Retiring();
    usage_.Retire(retiring);
    tree_ = folder_.file_system().ListTree(root_);
    std::ranges::sort(tree_, {}, &TreeEntry::path);
    RefuseLinkedMetadata();
    Garbage garbage = FindGarbage(tree_, usage_, latest_.schema(), NowMillis());
    NoteSnapshots();

    std::optional<std::string> own_journal;
    if (!outcome_.dry_run && expiring_ > 0) {
      const IndexOrigins origins =
          FindExpiringOrigins(folder_, holders_, expiring_, usage_, MergeOrigins(origins_));
      AwaitGrace(seen_at);
      context_.CheckCancelledNow();
      if (!origins.empty()) WriteIndexOrigins(folder_, origins);
      if (!retiring.empty()) own_journal = WriteJournal(folder_, retiring);
      RemoveSnapshots();
      Survey(/*chooses_snapshots=*/false);
      if (holders_.snapshots.empty()) throw ChangedMeanwhile();
      garbage = FindGarbage(tree_, usage_, latest_.schema(), NowMillis());
    } else if (!outcome_.dry_run && !journals_.empty()) {
      WriteEarliestHint();
    }

    const std::vector<const TreeEntry*> records = SpentRecords();
    NoteFiles(garbage, records);
    if (outcome_.dry_run) return outcome_;
    context_.CheckCancelledNow();
    RemoveGarbage(folder_.location(), garbage, context_);
    for (const TreeEntry* record : records) Remove(root_ + "/" + record->path);
    if (own_journal) Remove(*own_journal);
    return outcome_;
  }

 private:
  std::string Relative(const std::string& path) const { return path.substr(root_.size() + 1); }
  void Remove(const std::string& path) const {
    folder_.file_system().RemoveInside(root_, Relative(path));
  }
  Error ChangedMeanwhile() const {
    return Conflict("the table at {} was rolled back or replaced during expiry", root_);
  }

  // How many of the oldest snapshot files go.
  std::size_t CountExpiring(std::span<const Consumer> consumers) const {
    const std::vector<Holder>& all = holders_.snapshots;
    if (all.empty()) return 0;
    const std::int64_t required = retention_.FirstRequired(all.back().file.meta.id, consumers);
    std::size_t count = 0;
    while (all[count].file.meta.id < required && retention_.IsOldEnough(all[count + 1].file.meta)) {
      ++count;
    }
    return count;
  }

  // Reads the holders, and what those that stay protect.
  void Survey(bool chooses_snapshots) {
    holders_ = ReadHolders(folder_, context_);
    for (Backoff backoff;; backoff.Wait(context_)) {
      expiring_ = chooses_snapshots ? CountExpiring(holders_.consumers) : 0;
      std::vector<const Holder*> staying;
      for (const Holder& holder : std::span(holders_.snapshots).subspan(expiring_)) {
        staying.push_back(&holder);
      }
      for (const Holder& holder : holders_.others) staying.push_back(&holder);
      try {
        return usage_.Protect(staying);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kCorrupt) throw;
        // Another expiry may have taken a holder away, with its manifests.
        const std::set<std::string> before = IdentitiesOf(holders_);
        holders_ = ReadHolders(folder_, context_);
        if (std::ranges::includes(IdentitiesOf(holders_), before)) throw;
      }
    }
  }

  // A stray's writer commits the same data files again, so those are left to the rule for orphans.
  std::vector<Holder> Retiring() const {
    std::vector<Holder> retiring;
    std::ranges::copy_if(std::span(holders_.snapshots).first(expiring_),
                         std::back_inserter(retiring),
                         [](const Holder& holder) { return holder.kind != Holder::Kind::kStray; });
    return retiring;
  }

  const TreeEntry* FindListed(const std::string& path) const {
    const std::string relative = Relative(path);
    const auto found = std::ranges::lower_bound(tree_, relative, {}, &TreeEntry::path);
    return found != tree_.end() && found->path == relative ? &*found : nullptr;
  }

  // Expiry cannot do without writing to these folders, so a link to one cannot just be skipped.
  void RefuseLinkedMetadata() const {
    for (std::string folder : {folder_.branch_path() + "/snapshot",
                               fmt::format("{}/{}", folder_.branch_path(), kIndexOriginsFolder),
                               fmt::format("{}/{}", root_, kJournalFolder)}) {
      for (; folder.size() > root_.size(); folder.resize(folder.rfind('/'))) {
        const TreeEntry* entry = FindListed(folder);
        if (entry != nullptr && entry->kind == TreeEntry::Kind::kLink) {
          throw Unsupported("{} is a symbolic link, which expiry does not follow", folder);
        }
      }
    }
  }

  void AwaitGrace(Clock::time_point seen_at) const {
    constexpr std::chrono::milliseconds kPollInterval{10};
    while (folder_.file_system().is_remote() && Clock::now() - seen_at < kRemoteExpiryGrace) {
      context_.CheckCancelled();
      std::this_thread::sleep_for(kPollInterval);
    }
  }

  // One at a time, since readers and writers take a snapshot's presence to prove its successors'.
  void RemoveSnapshots() const {
    if (folder_.LatestSnapshotId() < holders_.snapshots[expiring_].file.meta.id ||
        folder_.Stamped().identity() != folder_.identity()) {
      throw ChangedMeanwhile();
    }
    const auto total = static_cast<std::int64_t>(expiring_);
    for (std::int64_t done = 0; done < total; ++done) {
      context_.CheckCancelled();
      Remove(holders_.snapshots[done].path);
      context_.ReportProgress("removing snapshots", done + 1, total);
    }
    WriteEarliestHint();
  }

  // This also syncs the folder, so that no snapshot comes back without its files after a crash.
  void WriteEarliestHint() const {
    folder_.file_system().Replace(folder_.HintPath("EARLIEST"),
                                  std::to_string(holders_.snapshots[expiring_].file.meta.id));
  }

  // The journals whose snapshots and tags are gone, and the origins of indexes that are.
  std::vector<const TreeEntry*> SpentRecords() {
    std::vector<const TreeEntry*> records;
    const auto add = [&](const std::string& path) {
      const TreeEntry* entry = FindListed(path);
      if (entry != nullptr && entry->kind == TreeEntry::Kind::kFile) records.push_back(entry);
    };
    const std::set<std::string> staying = IdentitiesOf(holders_, expiring_);
    const auto stays = [&](const Holder& holder) { return staying.contains(holder.Identity()); };
    for (const Journal& journal : journals_) {
      if (!journal.damage.empty()) {
        outcome_.skipped.push_back({Relative(journal.path), journal.damage});
      } else if (std::ranges::none_of(journal.retired, stays)) {
        add(journal.path);
      }
    }
    const auto is_used = [&](const auto& origin) { return usage_.IsProtected(origin.first); };
    for (const IndexOriginsFile& file : origins_) {
      if (std::ranges::none_of(file.origins, is_used)) add(file.path);
    }
    return records;
  }

  void NoteSnapshots() {
    for (std::size_t i = 0; const Holder& holder : holders_.snapshots) {
      const bool expires = i++ < expiring_;
      if (expires) {
        outcome_.files_removed += 1;
        outcome_.bytes_freed += std::ssize(holder.file.json);
      }
      if (holder.kind == Holder::Kind::kStray) continue;
      (expires ? outcome_.snapshots_expired : outcome_.snapshots_kept) += 1;
      if (!expires && !outcome_.earliest_snapshot_id) {
        outcome_.earliest_snapshot_id = holder.file.meta.id;
      }
    }
    const std::size_t unhindered = CountExpiring({});
    for (const Consumer& consumer : holders_.consumers) {
      if (CountExpiring({&consumer, 1}) == unhindered) continue;
      outcome_.skipped.push_back(
          {Relative(consumer.path),
           fmt::format("this consumer keeps the snapshots from {} on", consumer.next_snapshot)});
    }
    outcome_.deleted_rows = FindDeletedRowHolders(latest_, holders_, context_);
  }

  void NoteFiles(const Garbage& garbage, const std::vector<const TreeEntry*>& records) {
    for (const auto* files : {&garbage.contents, &garbage.manifests, &garbage.lists, &records}) {
      outcome_.files_removed += std::ssize(*files);
      for (const TreeEntry* file : *files) outcome_.bytes_freed += file->size;
    }
    outcome_.orphans_removed = garbage.orphans;
    std::ranges::copy(garbage.skipped, std::back_inserter(outcome_.skipped));
  }

  const TableSnapshot& latest_;
  const TableFolder& folder_;
  const std::string& root_;
  Retention retention_;
  Context& context_;
  FileUsage usage_;
  ExpireOutcome outcome_;
  std::vector<Journal> journals_;
  std::vector<IndexOriginsFile> origins_;
  Holders holders_;
  std::size_t expiring_ = 0;     // So many of `holders_.snapshots` are yet to be removed.
  std::vector<TreeEntry> tree_;  // By path.
};

}  // namespace

Report Expire(const TableStore& store, const ExpireOptions& options, Context& context) {
  const std::shared_ptr<const TableSnapshot> latest = store.Latest(context);
  CheckWritable(latest->schema());
  return DescribeExpiry(Expiry(*latest, options, context).Run());
}

std::int64_t CountExpirable(const TableSnapshot& latest) {
  const TableFolder& folder = latest.folder();
  const std::optional<std::int64_t> newest = latest.id();
  if (!newest) return 0;
  try {
    const Retention retention({}, latest.schema());
    const std::int64_t earliest = folder.EarliestSnapshotId().value_or(*newest);
    if (earliest >= retention.FirstRequired(*newest, {})) return 0;
    const std::int64_t first_young = folder.FirstSnapshotWhere(
        *newest + 1, [&](const SnapshotMeta& meta) { return !retention.IsOldEnough(meta); });
    if (first_young - 1 <= earliest) return 0;
    const std::int64_t required = retention.FirstRequired(*newest, ReadConsumers(folder));
    return std::max<std::int64_t>(std::min(first_young - 1, required) - earliest, 0);
  } catch (const Error&) {
    return 0;
  }
}

}  // namespace lakesift
