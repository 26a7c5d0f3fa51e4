#include "catalog/catalog_options.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/errors.h"
#include "base/text.h"

namespace lakesift {

std::string OptionOf(const CatalogOptions& options, const std::string& key) {
  const auto found = options.find(key);
  return found == options.end() ? "" : found->second;
}

int NumberOption(const CatalogOptions& options, const std::string& key, int fallback, int most) {
  if (!options.contains(key)) return fallback;
  const std::optional<std::int64_t> number = ParseInt64(options.at(key));
  if (!number || *number < 1 || *number > most) {
    throw InvalidArgument("the catalog option {} must be from 1 to {}", key, WithCommas(most));
  }
  return static_cast<int>(*number);
}

std::string CheckedHeaderValue(std::string value, std::string_view source) {
  if (std::ranges::any_of(value, [](unsigned char c) { return c < ' '; })) {
    throw InvalidArgument("{} holds a line break or another control character", source);
  }
  return value;
}

std::vector<std::string> SecretsIn(const CatalogOptions& options) {
  constexpr std::array kWords = {"secret", "password", "key", "header."};
  std::vector<std::string> secrets;
  for (const auto& [key, value] : options) {
    const std::string name = AsciiLower(key);
    const auto is_in_name = [&](const char* word) { return name.find(word) != std::string::npos; };
    if (name.ends_with("token") || std::ranges::any_of(kWords, is_in_name))
      secrets.push_back(value);
  }
  return secrets;
}

}  // namespace lakesift
