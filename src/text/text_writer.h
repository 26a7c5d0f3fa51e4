// Makes the bytes of a `full-text` index file. The library indexes on a thread of its own, in a
// temporary folder that goes with the writer.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>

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

 private:
  const TextLibrary& library_;
  std::unique_ptr<TextLibrary::Writer, void (*)(TextLibrary::Writer*)> writer_;
};

// All the options, spelt as in the header of a file that is written with these. Throws as
// TextWriter does.
TextOptions WithDefaults(const TextOptions& options);

}  // namespace lakesift
