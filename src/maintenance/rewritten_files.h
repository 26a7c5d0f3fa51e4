// The data files of a compaction.
#pragma once

#include <span>
#include <vector>

#include "base/context.h"
#include "maintenance/compaction_plan.h"
#include "write/changes.h"
#include "write/new_files.h"

namespace lakesift {

class RewrittenFiles {
 public:
  // Writes them. `base`, which they were planned on, must outlive this.
  RewrittenFiles(const TableSnapshot& base, std::vector<Rewrite> rewrites, NewFiles& files,
                 Context& context);

  // The rows, deleted or not, whose files are replaced with and without new ids for them.
  const RowSet& renumbered_rows() const { return renumbered_rows_; }
  const RowSet& merged_rows() const { return merged_rows_; }
  // The rows of the replaced groups that have other files in `latest`.
  RowSet ChangedIn(const TableSnapshot& latest) const;

  // The id that the first renumbered row gets after `latest`.
  RowId FirstNewRow(const TableSnapshot& latest) const;
  // Puts the files in the place of those of `latest`, in which none has changed. Rows that were
  // deleted meanwhile are deleted under their new ids. Throws kConflict if a dropped one is back.
  Changes ApplyTo(const TableSnapshot& latest, Context& context) const;

 private:
  std::vector<Rewrite> rewrites_;
  std::vector<std::vector<ManifestEntry>> entries_;  // For each of them.
  RowSet renumbered_rows_;
  RowSet merged_rows_;
  RowSet dropped_rows_;
};

}  // namespace lakesift
