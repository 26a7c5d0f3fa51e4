// Turns changes into a table's next snapshot.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "base/context.h"
#include "table/table_rules.h"
#include "table/table_snapshot.h"
#include "table/table_store.h"
#include "write/changes.h"
#include "write/new_files.h"

namespace lakesift {

// Commits changes that were made from `base`, a result of store.Latest(), on top of whatever is
// newest by then, and returns the new snapshot's id. Indexes are recorded as built from `base`.
//
// Throws kConflict if a later commit has invalidated the changes. After any exception the table is
// as it was and `files` still removes its files, except for a kIo that says the outcome is unknown.
std::int64_t Commit(const TableStore& store, const TableSnapshot& base, const Changes& changes,
                    NewFiles& files, Context& context);

// Gives the changes as they apply to the snapshot that they are about to follow, or nothing if none
// are left to make. It is called for each try, and throws kConflict to give up.
using Rebase = std::function<std::optional<Changes>(const TableSnapshot& latest)>;

// As Commit, for a write that settles conflicts itself. With no changes it returns the newest id.
std::optional<std::int64_t> CommitRebased(const TableStore& store, const TableSnapshot& base,
                                          const Rebase& rebase, NewFiles& files, Context& context);

// The snapshot that the changes would make of `latest`, to build indexes on before they are
// committed. `scratch` gets its manifests, and must outlive it.
std::shared_ptr<const TableSnapshot> Stage(const TableSnapshot& latest, const Changes& changes,
                                           NewFiles& scratch, Context& context);

// Runs a whole write on the newest snapshot, and again on a newer one if it fails only because
// another commit came first, or because its snapshot expired.
using WriteAttempt =
    std::function<std::optional<std::int64_t>(const std::shared_ptr<const TableSnapshot>& base)>;
std::optional<std::int64_t> RetryOnConflict(const TableStore& store, Context& context,
                                            const WriteAttempt& attempt);

// Does what a process's first commit to the table has to do first, so that it can overlap with
// other requests. The commit reports any failure.
void PrepareToCommit(const TableStore& store);

// Adds the schema after that of `latest`, with these options changed. False if another writer has.
bool TryChangeOptions(const TableSnapshot& latest, const OptionChanges& changes, Context& context);

// Removes a new table's schema, whose text is `json`, unless another writer uses the table.
void AbandonTable(const TableFolder& folder, const std::string& json);

}  // namespace lakesift
