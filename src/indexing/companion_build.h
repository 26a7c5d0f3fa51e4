// Keeps a column's companion files in step with its vector shards.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "companion/segment_head.h"
#include "indexing/index_plan.h"
#include "write/commit.h"

namespace lakesift {

// One file to build.
struct CompanionTask {
  int field_id = 0;
  std::vector<SegmentSource> sources;  // As SegmentHead's.
  std::string donor;  // The companion whose centroids it may take. Empty if there is none.
};

struct CompanionPlan {
  std::vector<CompanionTask> tasks;
  std::vector<std::string> replaced_files;
};

// What a build has written, and the companion files that it no longer needs.
struct BuiltIndex {
  std::vector<NewIndexFile> shards;
  std::vector<NewCompanionFile> companions;
  std::vector<std::string> replaced_companions;
};

// For the shards that the column has once `plan` is committed with `built`. Those without a
// companion get one, together with the shards of companions that are not much larger. So the files
// are few, and a table that has outgrown its centroids gets new ones, while a row is coded again
// only when its file grows by half.
CompanionPlan PlanCompanions(const TableSnapshot& snapshot, const IndexPlan& plan,
                             std::span<const NewIndexFile> built, Context& context);

// A source that the snapshot does not list has been built from it. `built` are the companions of
// the same build, the first of which stands in for a donor that the task lacks.
NewCompanionFile BuildCompanion(const TableSnapshot& snapshot, const CompanionTask& task,
                                NewFiles& files, Context& context,
                                std::span<const NewCompanionFile> built = {});

// Joins the column's largest companion, of those that it has once `plan` is committed with `built`,
// and those that borrowed its centroids, if they have enough rows to slow its searches.
void JoinCompanions(const TableSnapshot& snapshot, const IndexPlan& plan, BuiltIndex& built,
                    NewFiles& files, Context& context);

}  // namespace lakesift
