#pragma once

#include <gmock/gmock.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "io/file.h"
#include "lakesift/error.h"

namespace lakesift {

// A new folder that is removed with this object.
class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  // Writes a file in the folder, replacing any of that name. The cache has never seen the result.
  File Write(const std::string& name, std::string_view content) const;
  // Copies a table of tests/data/tables into the folder, and returns the copy's path.
  std::string CopyTable(const std::string& name) const;

 private:
  std::string path_;
};

// The path of a table in tests/data/tables.
std::string TestTable(const std::string& name);
// A path under the folder that LAKESIFT_UPSTREAM_SAMPLES names, if that is set.
std::optional<std::string> UpstreamSample(const std::string& relative_path);
std::string ReadWholeFile(const std::string& path);

// EXPECT_THAT([&] { ... }, Fails(ErrorKind::kCorrupt, "part of the message"));
inline auto Fails(ErrorKind kind, const std::string& text) {
  return testing::Throws<Error>(
      testing::AllOf(testing::Property(&Error::kind, kind),
                     testing::Property(&Error::what, testing::HasSubstr(text))));
}

}  // namespace lakesift
