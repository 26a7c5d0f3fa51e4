#include "search/warm.h"

#include <algorithm>
#include <functional>
#include <vector>

#include "base/errors.h"
#include "base/log.h"
#include "base/text.h"
#include "companion/derivation.h"
#include "companion/preload.h"
#include "companion/segment_builder.h"
#include "filter/filter_column.h"
#include "format/manifest.h"
#include "io/disk_cache.h"
#include "io/thread_pool.h"
#include "search/text_readers.h"
#include "search/vector_column.h"
#include "table/blob_reader.h"
#include "table/source_chunks.h"
#include "types/blob_columns.h"
#include "vector/ivf_file.h"

namespace lakesift {
namespace {

// A scalar index, decoded, for each stored byte.
constexpr std::int64_t kScalarIndexExpansion = 4;
// Parts are loaded together up to about this size, between two reports of progress.
constexpr std::int64_t kStepBytes = 64 << 20;

struct Part {
  std::int64_t memory_bytes = 0;
  std::function<void()> load;
  const File* file = nullptr;  // Null if it is not read from one file.
  std::vector<ByteRange> ranges;

  std::int64_t remote_bytes() const {
    std::int64_t total = 0;
    for (const ByteRange range : ranges) total += range.size;
    return file != nullptr && file->is_remote() ? total : 0;
  }
};

// Parts that are loaded all or not at all, such as one column's chunks.
struct Group {
  bool is_index = false;  // Every search needs it, and not only for the rows that it returns.
  std::vector<Part> parts;

  std::int64_t Sum(const auto& size) const {
    std::int64_t total = 0;
    for (const Part& part : parts) total += std::invoke(size, part);
    return total;
  }
};

class Warmer {
 public:
  Warmer(const TableSnapshot& snapshot, Context& context)
      : snapshot_(snapshot),
        context_(context),
        live_(snapshot.LiveRows(snapshot.stored_rows(), context)) {}

  void AddVectorColumn(const Field& field) {
    const auto column = VectorColumn::Of(snapshot_, field, context_);
    const ShardList& shards = column->shards;
    RowSet unindexed = live_;
    if (!shards.entries.empty()) {
      const auto layout = SegmentLayout::Of({column, &shards}, context_);
      held_.push_back(layout);
      AddCodes(layout);
      Group& vectors = groups_.emplace_back();
      for (const ShardEntry& shard : shards.entries) {
        // A compressed shard's candidates are refined from the table.
        if (!shard.compressed) unindexed -= shard.served;
        if (IsDiskAnn(shard)) {
          AddDiskAnnCodes(vectors, shard);
          continue;
        }
        AddFile(vectors, shard.file, shard.file.size(), [this, &shard, &shards] {
          IvfFile::Open(shard.file, shard.range.size(), context_, shard.summary);
          if (!shard.compressed || shard.file.is_remote())
            PreloadVectors(shard, shards.dimension, context_);
        });
      }
    }
    AddValues(field, live_ - shards.served, /*is_index=*/true);
    AddValues(field, unindexed & shards.served, /*is_index=*/false);
  }

  void AddScalarColumn(const Field& field) {
    const auto column = FilterColumn::Of(snapshot_, field, /*with_indexes=*/true);
    held_.push_back(column);
    Group& indexes = groups_.emplace_back(/*is_index=*/true);
    for (const FreshShard& fresh : column->shards) {
      const std::span<const ScalarIndexFile> files = fresh.shard.files();
      for (const ScalarIndexFile& index : files) {
        AddFile(indexes, index.file, kScalarIndexExpansion * index.file.size(), [this, &index] {
          try {
            ScalarShard({index}).Verify(context_);
          } catch (const Error& error) {
            if (error.kind() != ErrorKind::kUnsupported) throw;  // Searches set it aside.
          }
        });
      }
    }
    AddValues(field, live_, /*is_index=*/false);
  }

  void AddTextIndex(const Field& field) {
    const auto is_its_index = [&](const IndexEntry& entry) { return IsTextIndexOf(field, entry); };
    if (std::ranges::none_of(snapshot_.index_entries(), is_its_index)) return;
    try {
      TextLibrary::Get();
    } catch (const Error&) {
      return;  // No search could use the index, so it takes no room from what searches do use.
    }
    const auto column = TextColumn::Of(snapshot_, field, {}, context_);
    held_.push_back(column);
    Group& readers = groups_.emplace_back(/*is_index=*/true);
    for (std::size_t number = 0; number < column->shards.size(); ++number) {
      const File& file = column->shards[number].file;
      // The library copies up to as much again.
      AddFile(readers, file, 2 * file.size(), [this, column = column.get(), number] {
        try {
          OpenTextReader(snapshot_, *column, number, context_);
        } catch (const Error& error) {
          if (error.kind() != ErrorKind::kUnsupported) throw;  // Only a search by text fails.
        }
      });
    }
  }

  void Run() {
    const std::vector<Part> parts = ChooseWhatFits();
    std::int64_t total = 0;
    for (const Part& part : parts) total += part.memory_bytes;
    std::int64_t done = 0;
    for (std::span<const Part> left = parts; !left.empty();) {
      context_.ReportProgress("warming", done, total);
      std::size_t count = 0;
      for (const std::int64_t start = done; count < left.size() && done - start < kStepBytes;)
        done += left[count++].memory_bytes;
      ParallelFor(count, [&](std::size_t i) { left[i].load(); });
      left = left.subspan(count);
    }
    context_.ReportProgress("warming", total, total);
  }

 private:
  static void AddFile(Group& group, const File& file, std::int64_t memory_bytes,
                      std::function<void()> load) {
    group.parts.push_back({memory_bytes, std::move(load), &file, {{0, file.size()}}});
  }

  // Its graph and its vectors, which are most of the file, are left out.
  void AddDiskAnnCodes(Group& group, const ShardEntry& shard) const {
    const ByteRange searched = DiskAnnSearchedBytes(shard.file.Open(context_));
    const auto load = [this, &shard] {
      const auto file = IvfFile::Open(shard.file, shard.range.size(), context_);
      ParallelFor(file->list_count(), [&](std::size_t list) {
        file->Codes(static_cast<std::uint32_t>(list), context_);
      });
    };
    // A remote file's bytes are cached beside what is decoded from them.
    const std::int64_t copies = shard.file.is_remote() ? 2 : 1;
    group.parts.push_back({copies * searched.size, load, &shard.file, {searched}});
  }

  std::size_t MostLists(const ShardList& shards) const {
    const ShardEntry& largest = *std::ranges::max_element(
        shards.entries, {}, [](const ShardEntry& one) { return one.range.size(); });
    return IvfFile::Open(largest.file, largest.range.size(), context_, largest.summary)
        ->list_count();
  }

  void AddCodes(const std::shared_ptr<const SegmentLayout>& layout) {
    Group& codes = groups_.emplace_back(/*is_index=*/true);
    for (const SegmentUse& use : layout->segments) {
      if (const std::optional<File>& file = use.segment->file())
        AddFile(codes, *file, file->size(), [this, &use] { PreloadCodes(*use.segment, context_); });
    }
    const ShardList& uncoded = *layout->uncovered;
    if (!CanDerive(uncoded) || !CodesWouldHelp(uncoded, uncoded.entries.size(), MostLists(uncoded)))
      return;
    groups_.push_back({true, {{SegmentBytes(uncoded.rows, uncoded.dimension), [this, &uncoded] {
                                 DeriveSegments(uncoded, context_);
                               }}}});
  }

  void AddValues(const Field& field, const RowSet& rows, bool is_index) {
    if (rows.empty()) return;
    std::vector<ColumnChunk> chunks = ChunksOf(snapshot_, field, rows, context_);
    Group& values = groups_.emplace_back(is_index);
    for (const ColumnChunk& chunk : chunks) {
      if (chunk.column_file == nullptr) continue;
      values.parts.push_back({DecodedBytes(chunk),
                              [this, chunk, &field] {
                                try {
                                  ReadChunk(chunk, field, context_);
                                } catch (const Error& error) {
                                  // Only a call that needs such a value fails.
                                  if (error.kind() != ErrorKind::kUnsupported) throw;
                                }
                              },
                              &chunk.source->file->file, RangesOf(chunk)});
    }
  }

  // Those for the disk alone come first, so that they push nothing out of memory.
  std::vector<Part> ChooseWhatFits() {
    std::ranges::stable_sort(groups_, {}, [](const Group& group) {
      return std::pair(!group.is_index, group.Sum(&Part::memory_bytes));
    });
    const auto disk = DiskCache::Current();
    std::int64_t memory_room = Cache::Global().capacity() / 8 * 7;
    std::int64_t disk_room = disk->directory().empty() ? 0 : disk->capacity() / 4 * 3;
    std::int64_t left_out = 0;
    bool lacks_index = false;
    std::vector<Part> for_disk;
    std::vector<Part> for_memory;
    for (Group& group : groups_) {
      const std::int64_t memory_bytes = group.Sum(&Part::memory_bytes);
      const std::int64_t remote_bytes = group.Sum(&Part::remote_bytes);
      if (memory_bytes <= memory_room) {
        memory_room -= memory_bytes;
        std::ranges::move(group.parts, std::back_inserter(for_memory));
      } else if (remote_bytes > 0 && remote_bytes <= disk_room) {
        for (const Part& part : group.parts) AddDownloads(part, for_disk);
      } else {
        left_out += memory_bytes;
        lacks_index = lacks_index || group.is_index;
        continue;
      }
      disk_room -= remote_bytes;
    }
    if (left_out > 0) {
      const std::string text =
          fmt::format("{} MB were not loaded, for lack of room in cache_bytes{}",
                      WithCommas((left_out + (1 << 20) - 1) >> 20),
                      disk->directory().empty() ? "" : " and cache_dir_bytes");
      if (lacks_index) LogWarning(text + "; searches will have to read them");
      context_.Inform(text);
    }
    std::ranges::move(for_memory, std::back_inserter(for_disk));
    return for_disk;
  }

  void AddDownloads(const Part& part, std::vector<Part>& out) const {
    if (part.remote_bytes() == 0) return;
    for (const ByteRange range : part.ranges) {
      for (std::int64_t at = range.offset; at < range.end(); at += ShardPiece::kBytes) {
        const std::int64_t size = std::min(ShardPiece::kBytes, range.end() - at);
        out.push_back({size, [this, file = part.file, at, size] {
                         file->Open(context_).Read(at, size, "what the table lists");
                       }});
      }
    }
  }

  const TableSnapshot& snapshot_;
  Context& context_;
  RowSet live_;
  std::vector<Group> groups_;
  std::vector<std::shared_ptr<const void>> held_;  // What the parts refer to.
};

}  // namespace

void Warm(const TableSnapshot& snapshot, const Field* only, Context& context) {
  Warmer warmer(snapshot, context);
  for (const Field& field : snapshot.schema().fields) {
    if (only != nullptr && only->id != field.id) continue;
    try {
      if (field.type.is_vector()) {
        warmer.AddVectorColumn(field);
      } else if (IsInBlobFiles(snapshot.schema(), field)) {
        // Blobs are never cached, but their files' indexes are.
        RowsWithBlobs(snapshot, field, snapshot.stored_rows(), context);
      } else {
        warmer.AddScalarColumn(field);
        if (field.type.kind == TypeKind::kString) warmer.AddTextIndex(field);
      }
    } catch (const Error& error) {
      // A column that cannot be read is an error only if it was named.
      if (error.kind() != ErrorKind::kUnsupported || only != nullptr) throw;
    }
  }
  warmer.Run();
}

}  // namespace lakesift
