#include "text/text_writer.h"

#include <algorithm>
#include <exception>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"

namespace lakesift {
namespace {

Error WriteFailure(const TextLibrary& library) {
  return IoError("cannot build a full-text index in the temporary folder (TMPDIR): {}",
                 library.LastError());
}

// No exception may cross the library.
struct Sink {
  static int Write(void* context, const std::uint8_t* bytes, std::size_t size) {
    Sink& sink = *static_cast<Sink*>(context);
    try {
      sink.write({reinterpret_cast<const char*>(bytes), size});
      return 0;
    } catch (...) {
      sink.error = std::current_exception();
      return -1;
    }
  }

  const std::function<void(std::string_view)>& write;
  std::exception_ptr error;
};

}  // namespace

TextWriter::TextWriter(const TextOptions& options)
    : library_(TextLibrary::Get()), writer_(nullptr, library_.writer_free) {
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : options.values) {
    if (ToLibraryText(key) != key || ToLibraryText(value) != value)
      throw InvalidArgument("option {}{} must be UTF-8, with no NUL", kTextOptionPrefix, key);
    keys.push_back(key.c_str());
    values.push_back(value.c_str());
  }
  writer_.reset(library_.writer_open(keys.data(), values.data(), keys.size()));
  if (writer_ != nullptr) return;
  // The library tells its kinds of error apart only in words.
  if (const std::string reason = library_.LastError(); reason.starts_with("invalid option"))
    throw InvalidArgument("full-text index: {}", reason);
  throw WriteFailure(library_);
}

void TextWriter::Add(std::int64_t id, std::string_view text) {
  if (library_.writer_add_document(writer_.get(), id, ToLibraryText(text).c_str()) != 0)
    throw WriteFailure(library_);
}

void TextWriter::Finish(const std::function<void(std::string_view)>& write) && {
  Sink sink{write};
  if (library_.writer_write_index(writer_.get(), {&sink, Sink::Write, nullptr}) == 0) return;
  if (sink.error) std::rethrow_exception(sink.error);
  throw WriteFailure(library_);
}

TextArchive TextWriter::FinishInMemory(std::string name) && {
  std::string bytes;
  std::move(*this).Finish([&](std::string_view more) { bytes += more; });
  Buffer<std::uint8_t> file(bytes.size());
  std::ranges::copy(bytes, file.begin());
  return TextArchive::Parse(std::move(file), std::move(name));
}

TextHeader HeaderFor(const TextOptions& options) {
  return TextWriter(options).FinishInMemory("an empty full-text index").header;
}

}  // namespace lakesift
