#include "maintenance/expire_report.h"

#include <fmt/ranges.h>

#include <ranges>
#include <string>

#include "base/text.h"
#include "format/json.h"
#include "lakesift/printable.h"

namespace lakesift {
namespace {

constexpr std::size_t kSkippedInText = 20;

std::string Count(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", WithCommas(count), noun, count == 1 ? "" : "s");
}

std::string ToText(const ExpireOutcome& outcome) {
  std::string text =
      fmt::format("{} {} and {} {}.\n{} {}, {} {}.\n", outcome.dry_run ? "Would expire" : "Expired",
                  Count(outcome.snapshots_expired, "snapshot"), outcome.dry_run ? "keep" : "kept",
                  WithCommas(outcome.snapshots_kept), outcome.dry_run ? "Would remove" : "Removed",
                  Count(outcome.files_removed, "file"), outcome.dry_run ? "and free" : "and freed",
                  HumanBytes(outcome.bytes_freed));
  const auto add_names = [&](std::string_view what, const std::set<std::string>& names) {
    if (names.empty()) return;
    text += fmt::format("{} that may still hold deleted rows: {}\n", what,
                        EscapeControls(fmt::to_string(fmt::join(names, ", "))));
  };
  add_names("Tags", outcome.deleted_rows.tags);
  add_names("Branches", outcome.deleted_rows.branches);
  if (!outcome.skipped.empty()) text += "\nSkipped\n";
  for (const SkippedFile& file : outcome.skipped | std::views::take(kSkippedInText)) {
    text += fmt::format("  {}: {}\n", EscapeControls(file.path), EscapeControls(file.reason));
  }
  if (outcome.skipped.size() > kSkippedInText) {
    text += fmt::format("  and {} more\n", outcome.skipped.size() - kSkippedInText);
  }
  return text;
}

}  // namespace

Report DescribeExpiry(const ExpireOutcome& outcome) {
  Json skipped = Json::array();
  for (const SkippedFile& file : outcome.skipped) {
    skipped.push_back({{"path", file.path}, {"reason", file.reason}});
  }
  const std::optional<std::int64_t>& earliest = outcome.earliest_snapshot_id;
  const Json json = {{"dry_run", outcome.dry_run},
                     {"snapshots_expired", outcome.snapshots_expired},
                     {"snapshots_kept", outcome.snapshots_kept},
                     {"earliest_snapshot_id", earliest ? Json(*earliest) : Json()},
                     {"files_removed", outcome.files_removed},
                     {"orphans_removed", outcome.orphans_removed},
                     {"bytes_freed", outcome.bytes_freed},
                     {"skipped", std::move(skipped)},
                     {"tags_with_deleted_rows", outcome.deleted_rows.tags},
                     {"branches_with_deleted_rows", outcome.deleted_rows.branches}};
  return {ToText(outcome), json.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace lakesift
