#include "write/publish.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>
#include <random>
#include <thread>

#include "base/errors.h"

namespace lakesift {
namespace {

// Throws UnknownOutcome if the name cannot be read.
std::optional<std::string> ReadBack(const FileSystem& files, const std::string& path) {
  // Rides out a brief failure, since the alternative is an unknown outcome.
  constexpr int kTries = 3;
  for (int tries = 1;; ++tries) {
    try {
      return files.ReadIfExists(path);
    } catch (const std::exception& error) {
      if (tries == kTries) throw UnknownOutcome(path, error.what());
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(tries));
  }
}

// For a refusal, whose cause, such as an expired token, may stop this read too.
bool IsSeenToHold(const FileSystem& files, const std::string& path, std::string_view content) {
  try {
    return files.ReadIfExists(path) == content;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

bool Publish(FileSystem& files, const std::string& path, std::string_view content,
             EqualContent equal_content) {
  try {
    if (files.CreateIfAbsent(path, content)) return true;
  } catch (const CreateRefused&) {
    // A gateway may have repeated the request unseen.
    if (IsSeenToHold(files, path, content)) return true;
    throw;
  } catch (const UnknownOutcome&) {
    if (const std::optional<std::string> found = ReadBack(files, path)) return *found == content;
    throw;
  } catch (const std::exception& error) {
    if (const std::optional<std::string> found = ReadBack(files, path)) return *found == content;
    // A request that timed out may still be on its way.
    if (files.is_remote()) throw UnknownOutcome(path, error.what());
    throw;
  }
  // A local file system has counted the links of its own file, which tells it from an equal one.
  if (equal_content == EqualContent::kMayBeRivals && !files.is_remote()) return false;
  // A client that repeats a request, over HTTP or NFS, finds the name taken by its own first try.
  if (const std::optional<std::string> found = ReadBack(files, path)) return *found == content;
  throw UnknownOutcome(path, "its name is taken, but there is no such file to read");
}

void Backoff::Wait(Context& context) {
  constexpr int kMaxAttempts = 1000;  // About a minute of waiting.
  constexpr int kMaxDoublings = 7;    // A wait is at most 128 ms.
  if (++attempts_ == kMaxAttempts) {
    throw Conflict("gave up after other writers committed first {} times", kMaxAttempts);
  }
  std::random_device random;
  const int longest = 1 << std::min(attempts_, kMaxDoublings);
  for (int millis = std::uniform_int_distribution(0, longest)(random); millis > 0; --millis) {
    context.CheckCancelled();
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

std::int64_t NowMillis() {
  const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  return now.time_since_epoch().count();
}

}  // namespace lakesift
