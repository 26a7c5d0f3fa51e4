#include "io/local_path.h"

#include <arrow/util/uri.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <system_error>
#include <vector>

#include "base/errors.h"

namespace lakesift {
namespace {

bool IsFileUri(std::string_view text) { return text.starts_with("file:/"); }

std::string PathOfFileUri(std::string_view uri) {
  if (uri.starts_with("file://localhost/")) return std::string(uri.substr(uri.find('/', 7)));
  return std::string(uri.substr(uri.starts_with("file://") ? 7 : 5));
}

// Of this process's user if `user` is empty.
std::optional<std::string> HomeFolder(const std::string& user) {
  const char* home = std::getenv("HOME");  // NOLINT(concurrency-mt-unsafe): we never set one.
  if (user.empty() && home != nullptr && *home != '\0') return home;
  std::vector<char> strings(16 << 10);
  passwd entry{};
  passwd* found = nullptr;
  if (user.empty()) {
    getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
  } else {
    getpwnam_r(user.c_str(), &entry, strings.data(), strings.size(), &found);
  }
  return found == nullptr ? std::nullopt : std::optional<std::string>(found->pw_dir);
}

std::string WithHomeFolder(const std::string& path) {
  const std::string first = path.substr(0, path.find('/'));
  if (!first.starts_with('~')) return path;
  if (const auto home = HomeFolder(first.substr(1))) return *home + path.substr(first.size());
  if (first == "~") throw InvalidArgument("cannot find the home folder of {}; set HOME", path);
  return path;  // As in a shell, since a file's name may start with a tilde.
}

struct Existence {
  std::string prefix;     // The longest that exists.
  int missing_names = 0;  // After it.
};

Existence ExistenceOf(std::filesystem::path path) {
  int missing = 0;
  for (std::error_code ignored; path.has_relative_path() && !exists(path, ignored); ++missing) {
    path = path.parent_path();
  }
  return {path.string(), missing};
}

}  // namespace

std::string ExpandUserPath(std::string_view path_or_uri) {
  const bool is_uri = IsFileUri(path_or_uri);
  const auto expand = [&](const std::string& path) {
    return is_uri ? arrow::util::UriUnescape(path) : WithHomeFolder(path);
  };
  std::string literal = is_uri ? PathOfFileUri(path_or_uri) : std::string(path_or_uri);
  std::string expanded = expand(literal);
  if (expanded == literal || expanded.find('\0') != std::string::npos) return literal;
  const Existence found = ExistenceOf(literal);
  const bool has_such_name = expand(found.prefix) != found.prefix;
  return has_such_name && found.missing_names < ExistenceOf(expanded).missing_names ? literal
                                                                                    : expanded;
}

std::string LiteralLocation(std::string_view path_or_uri) {
  std::string text = IsFileUri(path_or_uri) ? PathOfFileUri(path_or_uri) : std::string(path_or_uri);
  return text.starts_with('~') ? "./" + text : text;
}

}  // namespace lakesift
