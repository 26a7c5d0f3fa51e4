// Reads a catalog's options. No error from here quotes a value, which may be a secret.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lakesift {

using CatalogOptions = std::map<std::string, std::string>;

// Empty if it is not set.
std::string OptionOf(const CatalogOptions& options, const std::string& key);
// Throws kInvalidArgument unless it is from 1 to `most`.
int NumberOption(const CatalogOptions& options, const std::string& key, int fallback, int most);
// Throws kInvalidArgument, naming `source`, for a control character, which could end the header.
std::string CheckedHeaderValue(std::string value, std::string_view source);
// The values of the options that hold keys, tokens, passwords or headers.
std::vector<std::string> SecretsIn(const CatalogOptions& options);

}  // namespace lakesift
