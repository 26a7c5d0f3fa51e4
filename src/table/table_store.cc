#include "table/table_store.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/catalog_table.h"
#include "table/expiry.h"
#include "table/snapshot_cache.h"
#include "table/table_rules.h"

namespace lakesift {
namespace {

// Held only to copy or swap what a store has found. All stores share it so that a fork can wait for
// it: the child has no thread that would unlock it.
std::mutex newest_mutex;
[[maybe_unused]] const int kForkHandlers = pthread_atfork(
    [] { newest_mutex.lock(); }, [] { newest_mutex.unlock(); }, [] { newest_mutex.unlock(); });

// A process that searches once gains from a snapshot of only some partitions, but one that goes on
// gains from the whole. It is loaded once the partial ones have cost this much.
constexpr int kMostPartialCost = 64;
constexpr int kCostOfPartialUse = 1;
constexpr int kCostOfPartialLoad = 16;

// The requests that confirm a remote head arrive in any order, and could straddle the expiry of
// both it and its successor. After a pause that long, the hint is read too.
constexpr std::chrono::seconds kLongPause{30};

std::string DescribeRetained(const TableFolder& folder) {
  const std::optional<std::int64_t> earliest = folder.EarliestSnapshotId();
  if (!earliest) return "it has no snapshots";
  return fmt::format("it has snapshots {} to {}", *earliest,
                     folder.LatestSnapshotId().value_or(*earliest));
}

SnapshotFile FindNamed(const TableFolder& folder, const OpenOptions& options) {
  std::optional<SnapshotFile> file;
  std::string wanted;
  if (options.tag) {
    file = folder.FindTag(*options.tag);
    if (file) return std::move(*file);
    throw NotFound("the table at {} has no tag \"{}\"{}", folder.location().path, *options.tag,
                   SuggestClosest(*options.tag, folder.TagNames()));
  }
  if (options.snapshot) {
    file = folder.FindSnapshot(*options.snapshot);
    wanted = std::to_string(*options.snapshot);
  } else if (options.as_of) {
    const std::int64_t millis = options.as_of->time_since_epoch().count();
    const std::int64_t first_later = folder.FirstSnapshotWhere(
        folder.LatestSnapshotId().value_or(0) + 1,
        [&](const SnapshotMeta& meta) { return meta.time_millis > millis; });
    file = folder.FindSnapshot(first_later - 1);
    const DataType timestamp{.kind = TypeKind::kZonedTimestamp, .precision = 3};
    wanted = "as old as " + ToSqlLiteral(Int128{millis} * 1'000'000, timestamp);
  }
  if (file) return std::move(*file);
  throw NotFound("the table at {} has no snapshot {}; {}", folder.location().path, wanted,
                 DescribeRetained(folder));
}

void CheckStaleness(const OpenOptions& options) {
  if (options.max_staleness.count() < 0)
    throw InvalidArgument("max_staleness must be at least 0, not {} ms",
                          options.max_staleness.count());
}

}  // namespace

std::shared_ptr<TableStore> TableStore::Open(std::string_view path, const OpenOptions& options) {
  if (options.catalog.empty()) return Open(Locate(path, options.storage), options);
  CheckStaleness(options);
  const auto catalog = std::make_shared<const CatalogTable>(TableName::Parse(path, options.branch),
                                                            options.catalog, options.storage);
  return std::make_shared<TableStore>(TableFolder(catalog), options.max_staleness);
}

std::shared_ptr<TableStore> TableStore::Open(Location location, const OpenOptions& options) {
  CheckStaleness(options);
  const auto store = std::make_shared<TableStore>(
      TableFolder(std::move(location), options.branch, options.storage), options.max_staleness);
  const TableFolder& folder = store->folder();
  const FileSystem& files = folder.file_system();
  // The first request goes alone: wrong keys, or a store that asks for a pause, then meet only one.
  HeadGuess guess{.schema_id = folder.LatestSchemaId()};
  const bool is_first = folder.SchemaPath(guess.schema_id) == folder.FirstSchemaPath();
  std::optional<VersionedContent> first_schema;
  std::shared_ptr<const Schema> schema;
  files.Overlap({[&] { first_schema = files.ReadWithVersion(folder.FirstSchemaPath()); },
                 [&] {
                   if (!is_first) schema = folder.ReadSchema(guess.schema_id)->schema;
                 },
                 [&] {
                   if (files.is_remote())
                     TryToPrefetch([&] { guess.snapshot_id = folder.ReadHint("LATEST"); });
                 }});
  if (is_first)
    schema = (first_schema ? folder.DecodeSchema(0, first_schema->content) : folder.ReadSchema(0))
                 ->schema;
  // Any other option that is refused can be unset, which needs the table open.
  if (schema->BoolOption("query-auth.enabled", false)) throw ReadRefusal(folder, *schema).value();
  store->first_guess_ = guess;
  store->first_identity_ =
      folder.Stamped(first_schema ? std::optional(first_schema->version) : std::nullopt).identity();
  return store;
}

std::uint64_t TableStore::FirstIdentity() const {
  return first_identity_ ? *first_identity_ : folder_.Stamped().identity();
}

TableStore::KnownHead TableStore::Known() const {
  const std::scoped_lock lock(newest_mutex);
  return {head_, head_ != nullptr && max_staleness_.count() > 0 && checked_at_ > written_at_ &&
                     std::chrono::floor<std::chrono::milliseconds>(Clock::now() - checked_at_) <
                         max_staleness_};
}

void TableStore::NoteWrite() const {
  const std::scoped_lock lock(newest_mutex);
  written_at_ = Clock::now();
}

std::shared_ptr<const TableHead> TableStore::FindHead(bool expects_change) const {
  const Clock::time_point start = Clock::now();
  const std::shared_ptr<const TableHead> known = Known().head;
  std::shared_ptr<const TableHead> found = known;
  // No file shows whether a catalog's head is still the newest.
  if (known == nullptr || expects_change || folder_.catalog() != nullptr || !known->IsStillNewest())
    found = TableHead::Find(folder_, known != nullptr ? known->AsGuess() : first_guess_);
  std::shared_ptr<const TableHead> replaced;  // Freed after the lock.
  const std::scoped_lock lock(newest_mutex);
  if (head_ != nullptr && head_ != found && head_->IsSameAs(*found))
    replaced = std::exchange(found, head_);
  if (start >= checked_at_) {
    checked_at_ = start;
    if (head_ != found) replaced = std::exchange(head_, found);
  }
  return found;
}

std::shared_ptr<const TableHead> TableStore::CheckHead() const {
  if (!folder_.file_system().is_remote()) return FindHead(/*expects_change=*/false);
  std::unique_lock lock(newest_mutex);
  const bool has_paused = Clock::now() - checked_at_ > kLongPause;
  lock.unlock();
  return FindHead(/*expects_change=*/has_paused);
}

std::shared_ptr<const TableSnapshot> TableStore::LoadWhole(const TableHead& head,
                                                           const IndexPrefetch& prefetch,
                                                           Context& context) const {
  std::unique_lock lock(newest_mutex);
  std::shared_ptr<const TableSnapshot> previous = loaded_;
  const bool is_newest = head_.get() == &head;
  lock.unlock();
  if (previous != nullptr && previous->cache_owner() == head.version().owner) return previous;
  const std::shared_ptr<const TableSnapshot> snapshot =
      LoadSnapshot(head.version(), {is_newest, previous.get(), prefetch}, context);
  std::shared_ptr<const TableSnapshot> replaced = snapshot;  // Freed after the lock.
  lock.lock();
  if (head_.get() == &head || loaded_ == nullptr) loaded_.swap(replaced);
  lock.unlock();
  return snapshot;
}

std::shared_ptr<const TableHead> TableStore::HeadAfterExpiry(const TableHead& head,
                                                             const Error& error) const {
  if (!HasExpiredUnder(error, folder_, head.version().meta)) return nullptr;
  std::shared_ptr<const TableHead> newest = FindHead(/*expects_change=*/true);
  return newest->IsSameAs(head) ? nullptr : newest;
}

std::shared_ptr<const TableSnapshot> TableStore::Load(const TableHead& head,
                                                      const ReadIntent& intent,
                                                      Context& context) const {
  return RetryIfExpired(head, [&](const TableHead& at) { return LoadOnce(at, intent, context); });
}

std::shared_ptr<const TableSnapshot> TableStore::LoadOnce(const TableHead& head,
                                                          const ReadIntent& intent,
                                                          Context& context) const {
  if (head.refusal()) throw Error(*head.refusal());
  const Schema& schema = *head.version().schema;
  if (intent.predicate && !schema.partition_keys.empty() && partial_cost_ < kMostPartialCost) {
    const PartialSnapshot partial =
        HasLoadedSnapshotOf(head.version())
            ? PartialSnapshot()
            : LoadPartitionsFor(intent.predicate(schema), head, intent.prefetch, context);
    if (partial.snapshot != nullptr) {
      partial_cost_ += partial.was_cached ? kCostOfPartialUse : kCostOfPartialLoad;
      return partial.snapshot;
    }
    partial_cost_ = kMostPartialCost;
  }
  return LoadWhole(head, intent.prefetch, context);
}

// On remote storage a writer asks for a new snapshot outright. That takes more requests than
// looking whether there is one, but never a second round trip.
std::shared_ptr<const TableSnapshot> TableStore::Latest(Context& context) const {
  return Load(*FindHead(folder_.file_system().is_remote()), {}, context);
}

std::shared_ptr<const TableSnapshot> TableStore::LatestForOptions(Context& context) const {
  return RetryIfExpired(*FindHead(folder_.file_system().is_remote()),
                        [&](const TableHead& head) { return LoadWhole(head, nullptr, context); });
}

std::shared_ptr<const TableSnapshot> TableStore::Find(const OpenOptions& options,
                                                      Context& context) const {
  const int given = (options.snapshot ? 1 : 0) + (options.tag ? 1 : 0) + (options.as_of ? 1 : 0);
  if (given == 0) return Latest(context);
  if (given > 1) throw InvalidArgument("give only one of snapshot, tag and as_of");
  SnapshotFile file;
  folder_.file_system().Overlap({[&] {
                                   const auto newest = folder_.ReadSchema(folder_.LatestSchemaId());
                                   if (const auto refusal = ReadRefusal(folder_, *newest->schema))
                                     throw Error(*refusal);
                                 },
                                 [&] { file = FindNamed(folder_, options); }});
  return At(file.meta, file.meta.schema_id, context);
}

std::shared_ptr<const TableSnapshot> TableStore::At(const std::optional<SnapshotMeta>& snapshot,
                                                    std::int64_t schema_id,
                                                    Context& context) const {
  std::optional<TableFolder> stamped;
  std::shared_ptr<const SchemaFile> schema;
  folder_.file_system().Overlap(
      {[&] { stamped = folder_.Stamped(); }, [&] { schema = folder_.ReadSchema(schema_id); }});
  return LoadSnapshot({stamped.value(), snapshot, schema}, {}, context);
}

}  // namespace lakesift
