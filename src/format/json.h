// Helpers for reading JSON metadata.
#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <string_view>

#include "base/errors.h"

namespace lakesift {

using Json = nlohmann::ordered_json;

// Returns read(the parsed text). Malformed text, and any misuse of a JSON value by `read`, throw
// kCorrupt naming `path`. The depth is bounded, so `read` may recurse.
template <typename Read>
auto ReadJson(std::string_view text, std::string_view path, const Read& read) {
  constexpr int kMaxDepth = 200;
  try {
    return read(Json::parse(text, [&](int depth, Json::parse_event_t, const Json&) {
      if (depth > kMaxDepth) throw Corrupt("{}: its JSON is nested too deeply", path);
      return true;
    }));
  } catch (const Json::exception& error) {
    throw Corrupt("{}: bad JSON: {}", path, error.what());
  }
}

// Null if the key is absent or its value is null.
inline const Json* FindMember(const Json& object, const char* key) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? nullptr : &*found;
}

inline std::optional<std::int64_t> OptionalInteger(const Json& object, const char* key,
                                                   std::string_view path) {
  const Json* value = FindMember(object, key);
  if (value == nullptr) return std::nullopt;
  if (!value->is_number_integer() ||
      (value->is_number_unsigned() && value->get<std::int64_t>() < 0)) {
    throw Corrupt("{}: \"{}\" is not a 64-bit integer", path, key);
  }
  return value->get<std::int64_t>();
}

// An integer from 0 to `max` that must be there.
inline std::int64_t RequiredCount(const Json& object, const char* key, std::int64_t max,
                                  std::string_view path) {
  const std::optional<std::int64_t> value = OptionalInteger(object, key, path);
  if (!value || *value < 0 || *value > max) {
    throw Corrupt("{}: \"{}\" is missing or out of range", path, key);
  }
  return *value;
}

}  // namespace lakesift
