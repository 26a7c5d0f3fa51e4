// Reads one index file for one lookup, coalescing reads and skipping cached pages.
#pragma once

#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "base/buffer.h"
#include "base/byte_range.h"
#include "base/byte_reader.h"
#include "base/context.h"
#include "io/cache.h"
#include "io/file.h"
#include "scalar_index/key_list.h"
#include "scalar_index/scalar_index_file.h"

namespace lakesift {

// What a lookup reads first of a file: its last bytes.
ByteRange TailOf(const File& file);

class IndexInput {
 public:
  IndexInput(const ScalarIndexFile& index, Context& context) : index_(index), context_(context) {}

  const ScalarIndexFile& index() const { return index_; }

  // The file's last `size` bytes. Reads some more, which later calls do not read again.
  ByteReader ReadFooter(std::int64_t size);
  // After ReadFooter: the region of a stored handle, with `trailer` more bytes. Throws kCorrupt if
  // that is not inside the file.
  ByteRange Region(std::uint64_t offset, std::uint64_t size, std::int64_t trailer) const;
  // The same for a handle of two varints.
  ByteRange ReadHandle(ByteReader& in, std::int64_t trailer) const;

  using Visitor = std::function<void(std::size_t, ByteReader)>;
  // Calls visit(i, bytes of regions[i]) for each, on any threads. Neighbours share a request.
  void Read(std::span<const ByteRange> regions, const Visitor& visit);

  // Calls use(number, page) for the numbered pages of `wanted`, one at a time and in any order.
  // Those that are not cached are made by decode(number, bytes of regions[number]).
  template <Cacheable Page, typename Decode, typename Use>
  void ForEachPage(std::span<const KeySpan> wanted, std::span<const ByteRange> regions,
                   const Decode& decode, const Use& use) {
    std::vector<std::uint32_t> missing;
    std::vector<ByteRange> missing_regions;
    for (const KeySpan span : wanted) {
      for (std::uint32_t number = span.begin; number < span.end; ++number) {
        if (number % kPagesPerCancelCheck == kPagesPerCancelCheck - 1) context_.CheckCancelled();
        if (const auto page = Cache::Global().Find<Page>({index_.id, number})) {
          use(number, *page);
        } else {
          missing.push_back(number);
          missing_regions.push_back(regions[number]);
        }
      }
    }
    if (missing.empty()) return;
    std::mutex mutex;
    Read(missing_regions, [&](std::size_t i, ByteReader bytes) {
      const std::uint32_t number = missing[i];
      const auto page = Cache::Global().Insert<Page>({index_.id, number}, decode(number, bytes));
      const std::scoped_lock lock(mutex);
      use(number, *page);
    });
  }

 private:
  static constexpr std::uint32_t kPagesPerCancelCheck = 64;

  const FileReader& Open();

  const ScalarIndexFile& index_;
  Context& context_;
  std::optional<FileReader> reader_;
  std::int64_t file_size_ = 0;
  Buffer<std::uint8_t> tail_;
};

}  // namespace lakesift
