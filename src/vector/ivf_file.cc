#include "vector/ivf_file.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "io/cache.h"
#include "io/thread_pool.h"

namespace lakesift {
namespace {

constexpr std::int64_t kIdHeaderBytes = 12;

// The bytes that record the size of a list's codes. Readers skip them, as its length implies that.
std::int64_t IdGap(const IvfListLayout& layout) { return layout.code_bytes_per_row > 0 ? 4 : 0; }

IvfPreamble ReadFlatPreamble(ByteReader& in, const FileReader& file) {
  IvfPreamble preamble;
  preamble.dimension = ReadDimension(in);
  preamble.list_count = ReadListCount(in);
  preamble.metric = ReadMetric(in);
  preamble.vector_count = in.ReadLe<std::int64_t>("the number of vectors");
  ExpectU32(in, kFlatFlags, "the flags field");
  ExpectZerosToEnd(in);
  preamble.ReadCentroids(file);
  preamble.layout.payload_bytes_per_row = preamble.dimension * sizeof(float);
  return preamble;
}

IvfPreamble ReadPreamble(const VindexHeader& header, const FileReader& file) {
  const Buffer<std::uint8_t> bytes = file.Read(0, kIvfHeaderBytes, "the header");
  ByteReader in(bytes, file.path());
  in.ReadBytes(8, "the magic and version");
  if (header.magic == VindexMagic::kSq) return ReadSqPreamble(in, file);
  if (header.magic == VindexMagic::kPq) return ReadPqPreamble(in, file);
  if (header.magic == VindexMagic::kRq) return ReadRqPreamble(in, file);
  return ReadFlatPreamble(in, file);
}

struct StoredCentroids {
  // Empty if the file that was asked has others than its summary says.
  Buffer<std::uint8_t> content;

  std::size_t bytes() const { return content.bytes(); }
};

// A reader that holds all of the head.
FileReader OpenHead(const File& file, const IvfHeadSummary& head, Context& context) {
  FileReader reader = file.Open(context);
  if (!head.Fits(reader.size())) return reader;
  const ByteRange centroids = head.centroids();
  std::optional<FileReader> whole;
  const auto shared = Cache::Global().GetOrLoad<StoredCentroids>(
      {CacheOwner().With(head.centroids_hash), centroids.size}, context, [&] {
        StoredCentroids stored{whole.emplace(reader.ReadAhead(0, head.table().end()))
                                   .Read(centroids.offset, centroids.size, "the centroids")};
        if (IvfHeadSummary::Hash(stored.content) != head.centroids_hash) stored.content = {};
        return stored;
      });
  return whole.value_or(reader)
      .Knowing(centroids.offset, {shared, &shared->content})
      .ReadAhead(std::array{ByteRange{0, centroids.offset}, head.table()});
}

CacheOwner Fingerprint(const Buffer<float>& centroids, std::size_t dimension) {
  const ByteSpan bytes(reinterpret_cast<const std::uint8_t*>(centroids.data()), centroids.bytes());
  return CacheOwner()
      .With(std::hash<std::string_view>()(AsText(bytes)))
      .With(Crc32(bytes))
      .With(bytes.size())
      .With(dimension);
}

std::span<std::uint8_t> WritableBytes(float* values, std::size_t count) {
  return {reinterpret_cast<std::uint8_t*>(values), count * sizeof(float)};
}

}  // namespace

std::shared_ptr<const IvfFile> IvfFile::Open(const File& file, std::int64_t range_size,
                                             Context& context,
                                             const std::optional<IvfHeadSummary>& summary) {
  LAKESIFT_CHECK(range_size <= kMaxRows);
  return Cache::Global().GetOrLoad<IvfFile>({file.id(), range_size}, context, [&] {
    return IvfFile(file, range_size, summary, context);
  });
}

IvfFile::IvfFile(const File& file, std::int64_t range_size,
                 const std::optional<IvfHeadSummary>& summary, Context& context)
    : file_(file),
      range_size_(range_size),
      id_(file.id().With(static_cast<std::uint64_t>(range_size))) {
  const FileReader reader = summary ? OpenHead(file, *summary, context) : file.Open(context);
  const VindexHeader header = ReadVindexHeader(file, context);
  if (!header.known_version)
    throw Unsupported("{} is not a vector index of version {}", file.path(), kIvfVersion);
  if (!header.is_searchable())
    throw Unsupported("{} has the unknown flags {:#x}", file.path(), header.unknown_flags);
  if (header.magic == VindexMagic::kDiskAnn) {
    nodes_.emplace(reader, range_size, preamble_);
  } else {
    preamble_ = ReadPreamble(header, reader);
  }
  if (summary && summary->Fits(reader.size()) &&
      (preamble_.table_offset != summary->table().offset ||
       std::cmp_not_equal(preamble_.list_count, summary->lists))) {
    throw Corrupt("{} is damaged: its header is not as the index manifest describes it",
                  file.path());
  }
  centroids_id_ = Fingerprint(preamble_.centroids, dimension());
  centroids_ = Cache::Global().Insert({centroids_id_}, Centroids{std::move(preamble_.centroids)});
  if (nodes_) {
    ListRuns(*nodes_);
  } else {
    ReadOffsetTable(reader);
  }
}

void IvfFile::ListRuns(const DiskAnnNodes& nodes) {
  for (std::size_t run = 0; run < nodes.run_count(); ++run) {
    const auto count = static_cast<std::uint32_t>(nodes.run_size(run));
    lists_.push_back({.count = count, .first_slot = slot_count_});
    slot_count_ += (count + 63) / 64 * 64;
  }
}

void IvfFile::ReadOffsetTable(const FileReader& reader) {
  const auto table_bytes = static_cast<std::int64_t>(preamble_.list_count) * kIvfTableEntryBytes;
  const auto table = reader.Read(preamble_.table_offset, table_bytes, "the table of lists");
  ByteReader in(table, file_.path(), preamble_.table_offset);
  lists_.resize(preamble_.list_count);
  std::int64_t vectors = 0;
  std::int64_t slots = 0;
  std::int64_t free_bytes = reader.size() - preamble_.table_offset - table_bytes;
  for (List& list : lists_) {
    const auto offset = in.ReadLe<std::int64_t>("a list's offset");
    list.count = in.ReadLe<std::uint32_t>("a list's length");
    list.varint_bytes = in.ReadLe<std::uint32_t>("the size of a list's ids");
    list.first_slot = static_cast<std::uint32_t>(slots);
    if (list.count == 0) continue;
    const std::int64_t payload_bytes = PayloadSize(list.count);
    const std::int64_t bytes = IdsSize(list) + payload_bytes;
    free_bytes -= bytes;
    vectors += list.count;
    slots += (std::int64_t{list.count} + 63) / 64 * 64;
    if (offset < preamble_.table_offset + table_bytes || offset > reader.size() - bytes ||
        free_bytes < 0 || list.varint_bytes < list.count || slots >= SlotMap::kAbsent) {
      throw in.Corrupt("a list of {} vectors at byte {} does not fit the file", list.count, offset);
    }
    list.ids_offset = offset + (preamble_.layout.payload_first ? payload_bytes : 0);
    list.payload_offset = offset + (preamble_.layout.payload_first ? 0 : IdsSize(list));
  }
  if (vectors != vector_count() || vectors > range_size_) {
    throw in.Corrupt("its lists hold {} vectors, its header says {}, and it covers {} rows",
                     vectors, vector_count(), range_size_);
  }
  slot_count_ = static_cast<std::uint32_t>(slots);
}

std::size_t IvfFile::bytes() const {
  return file_.path().size() + lists_.size() * sizeof(List) +
         (codec() != nullptr ? codec()->bytes() : 0);
}

std::int64_t IvfFile::IdsSize(const List& list) const {
  return list.count == 0 ? 0 : kIdHeaderBytes + IdGap(preamble_.layout) + list.varint_bytes;
}

ListIds IvfFile::DecodeIds(const List& list, ByteSpan stored) const {
  ListIds decoded{Buffer<LocalId>(list.count)};
  if (list.count == 0) return decoded;
  ByteReader in(stored, file_.path(), list.ids_offset);
  auto id = in.ReadLe<std::uint64_t>("a list's first id");
  ExpectU32(in, list.varint_bytes, "the size of a list's ids");
  in.ReadBytes(IdGap(preamble_.layout), "a list's header");
  const auto limit = static_cast<std::uint64_t>(range_size_);
  for (std::size_t i = 0; i < list.count; ++i) {
    const std::uint64_t step = in.ReadVarint("an id");
    if (id >= limit || step >= limit - id || (step == 0) != (i == 0)) {
      throw in.Corrupt("an id repeats, or is outside the {} rows that the index covers", limit);
    }
    id += step;
    decoded.ids[i] = static_cast<LocalId>(id);
  }
  if (!in.done()) throw in.Corrupt("a list has more ids than vectors");
  return decoded;
}

std::shared_ptr<const ListIds> IvfFile::Ids(std::uint32_t list, Context& context,
                                            bool reads_ahead) const {
  return Cache::Global().GetOrLoad<ListIds>({id_, list}, context, [&] {
    if (nodes_) {
      auto [ids, positions] = nodes_->ReadIds(file_.Open(context), list, reads_ahead);
      return ListIds{std::move(ids), std::move(positions)};
    }
    // A larger payload is read in parts, by several threads.
    constexpr std::int64_t kLargestUnsharedList = 1 << 20;
    const List& entry = lists_[list];
    const std::int64_t payload_bytes = PayloadSize(entry.count);
    const bool whole = reads_ahead && (codec() != nullptr || payload_bytes <= kLargestUnsharedList);
    const FileReader reader =
        file_.Open(context).ReadAhead(std::min(entry.ids_offset, entry.payload_offset),
                                      whole ? IdsSize(entry) + payload_bytes : 0);
    return DecodeIds(entry, reader.Read(entry.ids_offset, IdsSize(entry), "a list's ids"));
  });
}

std::shared_ptr<const SlotMap> IvfFile::Slots(Context& context, Gaps gaps) const {
  return Cache::Global().GetOrLoad<SlotMap>({id_}, context, [&] {
    const FileReader reader = file_.Open(context);
    std::vector<std::shared_ptr<const ListIds>> ids(list_count());
    // One thread's step. The reads of its lists are coalesced.
    constexpr std::size_t kListsAtOnce = 64;
    ParallelFor((list_count() + kListsAtOnce - 1) / kListsAtOnce, [&](std::size_t part) {
      std::vector<std::uint32_t> missing;
      std::vector<Buffer<std::uint8_t>> stored;
      std::vector<FileReader::Piece> pieces;
      for (auto list = static_cast<std::uint32_t>(part * kListsAtOnce);
           list < std::min(list_count(), (part + 1) * kListsAtOnce); ++list) {
        ids[list] = nodes_ ? Ids(list, context, /*reads_ahead=*/false)
                           : Cache::Global().Find<ListIds>({id_, list});
        if (ids[list] != nullptr || list_size(list) == 0) continue;
        missing.push_back(list);
        pieces.push_back({lists_[list].ids_offset, stored.emplace_back(IdsSize(lists_[list]))});
      }
      reader.ReadPieces(pieces, "a list's ids", gaps);
      for (std::size_t i = 0; i < missing.size(); ++i) {
        ids[missing[i]] =
            Cache::Global().Insert({id_, missing[i]}, DecodeIds(lists_[missing[i]], stored[i]));
      }
    });

    SlotMap map{Buffer<std::uint32_t>(range_size_)};
    std::ranges::fill(map.slots, SlotMap::kAbsent);
    for (std::uint32_t list = 0; list < list_count(); ++list) {
      for (std::uint32_t i = 0; i < list_size(list); ++i) {
        map.slots[static_cast<std::size_t>(ids[list]->ids[i])] = first_slot(list) + i;
      }
    }
    if (range_size_ - std::ranges::count(map.slots, SlotMap::kAbsent) != vector_count()) {
      throw Corrupt("{} is damaged: a row is in two lists", file_.path());
    }
    return map;
  });
}

std::shared_ptr<const Buffer<std::uint8_t>> IvfFile::Codes(std::uint32_t list,
                                                           Context& context) const {
  return Cache::Global().GetOrLoad<Buffer<std::uint8_t>>({id_, list}, context, [&] {
    if (nodes_) return nodes_->ReadCodes(file_.Open(context), list, Ids(list, context)->positions);
    const List& entry = lists_[list];
    auto payload =
        file_.Open(context).Read(entry.payload_offset, PayloadSize(entry.count), "a list's codes");
    return codec()->Arrange(std::move(payload), list, entry.count, file_.path());
  });
}

void IvfFile::ReadVectors(std::uint32_t list, std::size_t first, std::span<float> out,
                          Context& context) const {
  file_.Open(context).ReadInto(VectorOffset(list, first), WritableBytes(out.data(), out.size()),
                               "a list's vectors");
}

void IvfFile::ReadVectors(std::uint32_t list, std::size_t first,
                          std::span<const std::uint32_t> picks, float* out,
                          Context& context) const {
  std::vector<FileReader::Piece> pieces(picks.size());
  for (std::size_t i = 0; i < picks.size(); ++i) {
    pieces[i] = {VectorOffset(list, first + picks[i]),
                 WritableBytes(out + i * dimension(), dimension())};
  }
  file_.Open(context).ReadPieces(pieces, "a list's vectors", Gaps::kSkip);
}

Buffer<float> IvfFile::ReadVectors(std::uint32_t list, std::size_t first, std::size_t count,
                                   Context& context) const {
  Buffer<float> values(count * dimension());
  ReadVectors(list, first, values, context);
  return values;
}

}  // namespace lakesift
