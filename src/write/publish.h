// Atomically creates the files that make a change visible: snapshots, schemas and tags.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/context.h"
#include "io/create_outcome.h"
#include "io/file_system.h"

namespace lakesift {

// Whether a file with the same content, found under the name, counts as this call's.
enum class EqualContent : std::uint8_t {
  kIsOurs,       // The content is unique, or another writer's copy serves as well.
  kMayBeRivals,  // Only one writer should win, wherever the file system can tell them apart.
};

// Creates the file, or returns false if another writer has. When the file system does not say that
// it was created, reading it back decides. Throws UnknownOutcome or std::bad_alloc if the file may
// have been created, and any other error if it certainly was not.
bool Publish(FileSystem& files, const std::string& path, std::string_view content,
             EqualContent equal_content = EqualContent::kIsOurs);

// Exponential backoff with jitter, for a writer that keeps losing commit races.
class Backoff {
 public:
  // Waits for a random, growing time. Throws kConflict after very many calls.
  void Wait(Context& context);

 private:
  int attempts_ = 0;
};

std::int64_t NowMillis();

}  // namespace lakesift
