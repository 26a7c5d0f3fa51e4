#include "types/source_types.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <ranges>
#include <vector>

#include "base/text.h"

namespace lakesift {
namespace {

// In the order of SourceType.
constexpr std::array<std::string_view, 5> kNames = {"", "uuid", "float16", "float32", "null"};

}  // namespace

SourceTypes::SourceTypes(const Schema& schema) {
  const std::string_view text = schema.Option(kSourceTypesOption).value_or("");
  for (const auto part : std::views::split(text, ',')) {
    const std::string_view entry(part.begin(), part.end());
    const std::size_t colon = entry.find(':');
    const std::optional<std::int64_t> id = ParseInt64(entry.substr(0, colon));
    const auto* name = std::ranges::find(kNames, entry.substr(colon + 1));
    if (id && name != kNames.end())
      by_field_id_[*id] = static_cast<SourceType>(name - kNames.data());
  }
}

SourceType SourceTypes::Of(const Field& field) const {
  const auto found = by_field_id_.find(field.id);
  return found == by_field_id_.end() ? SourceType::kNone : found->second;
}

std::string SourceTypes::ToString() const {
  std::vector<std::string> entries;
  for (const auto& [id, type] : by_field_id_) {
    if (type == SourceType::kNone) continue;
    entries.push_back(fmt::format("{}:{}", id, kNames[static_cast<std::size_t>(type)]));
  }
  return fmt::format("{}", fmt::join(entries, ","));
}

}  // namespace lakesift
