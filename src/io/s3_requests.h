// The S3 requests that lakesift makes. They use the AWS SDK that comes with Arrow, because Arrow's
// file system has no conditional PUT, and shows neither an object's ETag nor its size in a GET.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/file_system.h"
#include "io/s3_connection.h"

namespace lakesift {

// Each call retries a request after a transient failure, as often as the settings allow. Then
// it throws kIo, or kNotFound for a missing bucket. Safe to use from many threads.
class S3Requests {
 public:
  explicit S3Requests(S3Settings settings) : connection_(std::move(settings)) {}

  // These give nothing if there is no such object.
  std::optional<FileVersion> Head(const std::string& path) const;
  std::optional<std::string> Get(const std::string& path) const;
  // Gives the object's size. Fills `out`, which is not empty, only if the object is long enough.
  std::optional<std::int64_t> GetRange(const std::string& path, std::int64_t offset,
                                       std::span<std::uint8_t> out) const;
  std::vector<std::string> List(const std::string& folder) const;

  void Put(const std::string& path, std::string_view content) const;
  // False if the name is taken, which may be by this very call: the HTTP library silently repeats a
  // request whose connection closed without an answer. Throws CreateRefused if no try can have
  // created it.
  bool PutIfAbsent(const std::string& path, std::string_view content) const;
  void Delete(const std::string& path) const;

  struct Upload {
    std::string path;
    std::string id;
  };
  Upload StartUpload(const std::string& path) const;
  // Parts count from 1. Returns the part's ETag.
  std::string UploadPart(const Upload& upload, int number, std::string_view content) const;
  void CompleteUpload(const Upload& upload, std::span<const std::string> etags,
                      std::int64_t size) const;
  void AbortUpload(const Upload& upload) const;

 private:
  S3Connection connection_;
};

}  // namespace lakesift
