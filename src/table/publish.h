// Creates the files whose appearing is the change: snapshots, schemas and tags.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/context.h"
#include "io/file_system.h"
#include "lakesift/error.h"

namespace lakesift {

// The file may exist, or may still appear, so whatever it refers to must stay.
class UnknownOutcome : public Error {
 public:
  UnknownOutcome(const std::string& path, std::string_view cause);
};

// Creates the file, or returns false if its name is taken. When the file system does not say that
// it was created, reading it back decides: `content` must be unique, or as good as another's.
// Throws UnknownOutcome, or any other error if the file certainly was not created.
bool Publish(FileSystem& files, const std::string& path, std::string_view content);

// Paces the attempts of a writer that keeps losing races.
class Backoff {
 public:
  // Waits for a random, growing time. Throws kConflict after very many calls.
  void Wait(Context& context);

 private:
  int attempts_ = 0;
};

std::int64_t NowMillis();

}  // namespace lakesift
