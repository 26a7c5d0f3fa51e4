#include "maintenance/file_names.h"

#include <algorithm>
#include <optional>

#include "table/companion_files.h"
#include "table/option_values.h"

namespace lakesift {
namespace {

struct AroundUuid {
  std::string_view before;
  std::string_view after;
};

// At the last UUID.
std::optional<AroundUuid> SplitAtUuid(std::string_view name) {
  constexpr std::string_view kShape = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
  const auto found = std::ranges::find_end(name, kShape, [](char c, char shape) {
    return shape == '-' ? c == '-' : (c >= '0' && c <= '9') || (c >= 'a' && c <= 'f');
  });
  if (found.empty()) return std::nullopt;
  return AroundUuid{{name.begin(), found.begin()}, {found.end(), name.end()}};
}

// Without the "-7" that it may start with.
std::string_view AfterCounter(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789", 1), text.size());
  return text.starts_with('-') && end > 1 ? text.substr(end) : text;
}

// "<prefix><uuid>-<counter>", in which pypaimon leaves out some counters.
bool IsCounted(std::string_view name, std::string_view prefixes) {
  const std::optional<AroundUuid> parts = SplitAtUuid(name);
  return parts && IsOneOf(parts->before, prefixes) && AfterCounter(parts->after).empty();
}

}  // namespace

bool IsManifestName(std::string_view name) {
  return IsCounted(name, "manifest-|manifest-list-|index-manifest-");
}

bool IsIndexName(std::string_view name) {
  const std::optional<AroundUuid> parts = SplitAtUuid(name);
  return IsCounted(name, "index-") ||
         (parts && parts->after == ".index" &&
          (parts->before.ends_with("-global-index-") || parts->before.starts_with(kCompanionType)));
}

bool IsStatisticsName(std::string_view name) { return IsCounted(name, "stat-"); }

bool IsDataName(std::string_view name, const Schema& schema) {
  const std::optional<AroundUuid> parts = SplitAtUuid(name);
  if (!parts || !parts->after.starts_with('-')) return false;
  std::string_view extension = AfterCounter(parts->after);
  if (extension.starts_with(".vector.")) extension = extension.substr(extension.find('.', 1));
  if (extension.ends_with(".index")) extension = extension.substr(0, extension.rfind('.'));
  return IsOneOf(extension, ".parquet|.orc|.avro|.lance|.vortex|.blob|.video") &&
         (IsOneOf(parts->before, "data-|changelog-") ||
          parts->before == schema.Option("data-file.prefix") ||
          parts->before == schema.Option("changelog-file.prefix"));
}

bool IsTemporaryName(std::string_view name) {
  const std::optional<AroundUuid> parts = SplitAtUuid(name);
  return parts && parts->before.starts_with('.') && parts->before.ends_with('.') &&
         parts->after == ".tmp";
}

}  // namespace lakesift
