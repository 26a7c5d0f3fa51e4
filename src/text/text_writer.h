// Makes the bytes of a `full-text` index file. The library indexes on a thread of its own, in a
// temporary folder that goes with the writer.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "text/text_archive.h"
#include "text/text_library.h"
#include "text/text_options.h"

namespace lakesift {

class TextWriter {
 public:
  // Throws kInvalidArgument for an option that the library refuses.
  explicit TextWriter(const TextOptions& options);

  // `id` is not negative. In a table's index it is the row's offset in the file's range.
  void Add(std::int64_t id, std::string_view text);
  // Gives the file to `write`, piece by piece, and passes on what that throws.
  void Finish(const std::function<void(std::string_view)>& write) &&;
  // Keeps the file in memory. `name` stands for its path in errors.
  TextArchive FinishInMemory(std::string name) &&;

 private:
  const TextLibrary& library_;
  std::unique_ptr<TextLibrary::Writer, void (*)(TextLibrary::Writer*)> writer_;
};

// The header of a file that is written with these options: it has them all, defaults included, and
// the library's version. Throws as TextWriter does.
TextHeader HeaderFor(const TextOptions& options);

}  // namespace lakesift
