#include "text/text_library.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <memory>

#include "base/errors.h"
#include "base/utf8.h"
#include "text/library_path.h"

namespace lakesift {
namespace {

Error MissingLibrary() {
  return Unsupported(
      "full-text indexes and searches need Paimon's library, paimon-ftindex: pip install "
      "'lakesift[text]', or name its libpaimon_ftindex_ffi.so in LAKESIFT_TEXT_LIBRARY ({})",
      dlerror());
}

TextLibrary Load() {
  void* const handle = dlopen(TextLibraryPath().c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) throw MissingLibrary();
  const auto bind = [&]<typename Function>(Function& function, std::string_view name) {
    const std::string symbol = fmt::format("paimon_ftindex_{}", name);
    function = reinterpret_cast<Function>(dlsym(handle, symbol.c_str()));
    if (function == nullptr) throw MissingLibrary();
  };
  TextLibrary library{};
  bind(library.last_error, "last_error");
  bind(library.writer_open, "writer_open");
  bind(library.writer_add_document, "writer_add_document");
  bind(library.writer_write_index, "writer_write_index");
  bind(library.writer_free, "writer_free");
  bind(library.reader_open, "reader_open");
  bind(library.reader_prewarm, "reader_prewarm");
  bind(library.reader_search, "reader_search");
  bind(library.reader_search_with_roaring_filter, "reader_search_with_roaring_filter");
  bind(library.reader_free, "reader_free");
  return library;
}

}  // namespace

const TextLibrary& TextLibrary::Get() {
  // Threads may race to load it, so that none waits, even after fork. It is never unloaded.
  static std::atomic<const TextLibrary*> loaded{nullptr};
  if (loaded.load() == nullptr) {
    auto library = std::make_unique<const TextLibrary>(Load());
    const TextLibrary* none = nullptr;
    if (loaded.compare_exchange_strong(none, library.get())) return *library.release();
  }
  return *loaded.load();
}

std::string TextLibrary::LastError() const {
  const char* const message = last_error();
  return message != nullptr ? message : "the full-text library gave no reason";
}

std::string ToLibraryText(std::string_view text) {
  std::string clean(text);
  std::ranges::replace(clean, '\0', ' ');
  if (IsValidUtf8(clean)) return clean;
  for (std::size_t at = 0; at < clean.size();) {
    const CodePoint code_point = FirstCodePoint(text.substr(at));
    if (!code_point.is_valid()) clean[at] = ' ';
    at += code_point.size;
  }
  return clean;
}

}  // namespace lakesift
