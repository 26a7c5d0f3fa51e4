#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace lakesift {

// By their names in lower case.
using Headers = std::map<std::string, std::string>;

// One call of Paimon's REST interface.
struct RestRequest {
  enum class Method : std::uint8_t { kGet, kPost, kDelete };

  Method method = Method::kGet;
  std::vector<std::string> path;  // Its segments, not encoded.
  std::map<std::string, std::string> query;
  std::string body;
  std::string action;   // The call's name in DLF's OpenAPI, such as "GetTable".
  std::string purpose;  // For errors, such as "load db.items".
  // Whether an answer may hold secrets that are not known yet, so that none of it may be quoted.
  bool fetches_secrets = false;
  // If set, it is asked before each retry whether there should be one.
  std::function<bool()> wants_retry;
};

}  // namespace lakesift
