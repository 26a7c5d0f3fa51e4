#include "table/publish.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>
#include <random>
#include <thread>

#include "base/errors.h"

namespace lakesift {
namespace {

std::optional<std::string> ReadBack(const FileSystem& files, const std::string& path) {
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

}  // namespace

UnknownOutcome::UnknownOutcome(const std::string& path, std::string_view cause)
    : Error(ErrorKind::kIo,
            fmt::format("it is unknown whether {} was written, so look before trying again: {}",
                        path, cause)) {}

bool Publish(FileSystem& files, const std::string& path, std::string_view content) {
  try {
    if (files.CreateIfAbsent(path, content)) return true;
  } catch (const std::exception& error) {
    if (const std::optional<std::string> found = ReadBack(files, path)) return *found == content;
    // A request that timed out may still be on its way.
    if (files.is_remote()) throw UnknownOutcome(path, error.what());
    throw;
  }
  // A client that repeats a request finds the name taken by its own first try.
  return files.is_remote() && ReadBack(files, path) == content;
}

void Backoff::Wait(Context& context) {
  constexpr int kMaxAttempts = 1000;
  constexpr int kMaxDoublings = 7;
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
