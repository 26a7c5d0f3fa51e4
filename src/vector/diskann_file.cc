#include "vector/diskann_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>
#include <optional>
#include <vector>

#include "base/bits.h"
#include "io/cache.h"
#include "vector/pq_codec.h"

namespace lakesift {
namespace {

constexpr std::uint32_t kRequiredFlags = 0b011101;
constexpr std::uint32_t kSeparateFlag = 0b000010;
constexpr std::uint32_t kInterleavedFlag = 0b100000;
constexpr std::size_t kMaxDimension = 1024;
constexpr std::int64_t kPageBytes = 4096;
constexpr std::uint32_t kSectionCount = 7;
constexpr std::int64_t kSectionHeaderBytes = 32;  // Of the codebook, and of the row ids.
constexpr std::uint32_t kCodebookMagic = 0x31515044;
constexpr std::size_t kPlainIdBits = 64;

struct Header {
  Metric metric = Metric::kL2;
  std::size_t dimension = 0;
  std::int64_t count = 0;
  std::uint32_t subquantizers = 0;
  std::uint32_t bits = 0;
  ByteRange codebook;
  ByteRange ids;
  ByteRange codes;

  std::uint32_t code_count() const { return 1U << bits; }
  std::int64_t row_bytes() const { return (std::int64_t{subquantizers} * bits + 7) / 8; }
  std::int64_t codebook_head_bytes() const {
    return kSectionHeaderBytes + (std::int64_t{subquantizers} + 1) * 4;
  }
};

// Reads the header's table of sections, each of which starts where the one before it ends.
class SectionTable {
 public:
  SectionTable(ByteReader& in, std::int64_t file_bytes) : in_(in), file_bytes_(file_bytes) {}

  // `size` is what the header's other fields imply, if they do.
  ByteRange Next(const char* what, std::optional<std::int64_t> size = std::nullopt) {
    const ByteRange section{in_.ReadLe<std::int64_t>(what), in_.ReadLe<std::int64_t>(what)};
    if (section.offset != end_ || section.size < 0 || section.size > file_bytes_ - end_ ||
        section.size != size.value_or(section.size)) {
      throw in_.Corrupt("{} cannot take {} bytes at byte {}", what, section.size, section.offset);
    }
    end_ = section.end();
    return section;
  }

  void SkipToPage() { end_ = (end_ + kPageBytes - 1) / kPageBytes * kPageBytes; }
  bool ends_with_file() const { return end_ == file_bytes_; }

 private:
  ByteReader& in_;
  std::int64_t file_bytes_;
  std::int64_t end_ = kDiskAnnCodebookOffset;
};

// `vector_bytes` is what the last section holds for each node.
void ReadSections(ByteReader& in, std::int64_t file_size, std::int64_t vector_bytes,
                  Header& header) {
  ExpectU32(in, kSectionCount, "the number of sections");
  const auto length = in.ReadLe<std::int64_t>("the file's length");
  if (length < kDiskAnnCodebookOffset || length > file_size)
    throw in.Corrupt("its header says that it has {} bytes, but it has {}", length, file_size);
  const std::int64_t count = header.count;
  const auto entry_bytes = static_cast<std::int64_t>(header.dimension * sizeof(float));
  SectionTable table(in, length);
  header.codebook =
      table.Next("the codebook", header.codebook_head_bytes() + header.code_count() * entry_bytes);
  header.ids = table.Next("the row ids");
  header.codes = table.Next("the codes", count * header.row_bytes());
  table.Next("the order of the row ids", 4 * count);
  table.Next("the graph's index", 8 * ((count + 15) / 16) + 4 * count);
  table.SkipToPage();
  table.Next("the graph");
  table.Next("the vectors", count * vector_bytes);
  if (!table.ends_with_file()) throw in.Corrupt("its sections do not fill its {} bytes", length);
}

Header ReadHeader(const FileReader& file) {
  const auto bytes = file.Read(0, kDiskAnnHeaderBytes, "the header");
  ByteReader in(bytes, file.path());
  in.ReadBytes(8, "the magic and version");
  ExpectU32(in, kDiskAnnHeaderBytes, "the header's size");
  const auto flags = in.ReadLe<std::uint32_t>("the flags");
  const bool interleaved = flags == (kRequiredFlags | kInterleavedFlag);
  if (!interleaved && flags != (kRequiredFlags | kSeparateFlag))
    throw in.Corrupt("the flags {:#x} are not those of DiskANN", flags);

  Header header;
  header.dimension = ReadDimension(in);
  if (header.dimension > kMaxDimension)
    throw in.Corrupt("the dimension is {}, and DiskANN has at most {}", header.dimension,
                     kMaxDimension);
  header.metric = ReadMetric(in);
  header.count = in.ReadLe<std::int64_t>("the vector count");
  if (header.count < 1 || header.count > UINT32_MAX)
    throw in.Corrupt("the vector count is {}", header.count);
  in.ReadBytes(24, "the graph's settings");
  header.subquantizers = in.ReadLe<std::uint32_t>("the subquantizer count");
  if (header.subquantizers < 1 || header.subquantizers > header.dimension) {
    throw in.Corrupt("the subquantizer count is {}, not from 1 to {}", header.subquantizers,
                     header.dimension);
  }
  header.bits = in.ReadLe<std::uint32_t>("the bits of a code");
  if (header.bits != 4 && header.bits != 8)
    throw in.Corrupt("a code has {} bits, not 4 or 8", header.bits);
  ExpectU32(in, kPageBytes, "the page size");
  ExpectU32(in, 4, "the size of a graph locator");
  ExpectU32(in, 3, "the encoding of graph locators");
  const auto encoding = in.ReadLe<std::uint32_t>("the vectors' encoding");
  if (encoding != 1 && encoding != 2) throw in.Corrupt("there is no vector encoding {}", encoding);
  const auto vector_bytes = static_cast<std::uint32_t>(header.dimension * (encoding == 1 ? 4 : 2));
  ExpectU32(in, vector_bytes, "the size of a vector");
  ReadSections(in, file.size(), interleaved ? 0 : vector_bytes, header);
  ExpectZerosToEnd(in);
  return header;
}

PqSections ReadCodebook(const FileReader& file, const Header& header) {
  const auto head = file.Read(header.codebook.offset, header.codebook_head_bytes(), "the codebook");
  ByteReader in(head, file.path(), header.codebook.offset);
  ExpectU32(in, kCodebookMagic, "the codebook's magic");
  ExpectU32(in, 1, "the codebook's version");
  ExpectU32(in, static_cast<std::uint32_t>(header.dimension), "the codebook's dimension");
  ExpectU32(in, header.subquantizers, "the codebook's subquantizer count");
  ExpectU32(in, header.bits, "the codebook's bits");
  ExpectU32(in, header.code_count(), "the codebook's size");
  ExpectU32(in, header.subquantizers + 1, "the number of chunk bounds");
  ExpectU32(in, 0, "a reserved field");

  PqSections stored{.metric = header.metric, .code_count = header.code_count()};
  while (!in.done()) stored.bounds.push_back(in.ReadLe<std::uint32_t>("a chunk's bound"));
  if (stored.bounds.front() != 0 || stored.bounds.back() != header.dimension ||
      std::ranges::adjacent_find(stored.bounds, std::greater_equal()) != stored.bounds.end()) {
    throw in.Corrupt("the codebook's chunks do not divide the {} dimensions", header.dimension);
  }
  std::int64_t offset = header.codebook.offset + header.codebook_head_bytes();
  stored.codebook =
      ReadFiniteFloats(file, offset, stored.code_count * header.dimension, "the codebook");
  return stored;
}

// Every search reads all the codes, so a remote file's come in the round trip for its codebook,
// unless the cache would not keep them until they are used.
FileReader ReadAheadOfSearch(const FileReader& file, const Header& header) {
  constexpr std::int64_t kCacheBytesPerByteAhead = 16;
  const bool fits = header.codes.end() <= Cache::Global().capacity() / kCacheBytesPerByteAhead;
  const std::int64_t end = fits ? header.codes.end() : header.ids.end();
  return file.ReadAhead(header.codebook.offset, end - header.codebook.offset);
}

// `bits` is below 64, or `index * bits` is a multiple of 8. The last byte that is read may be in
// the buffer's padding.
std::uint64_t Unpack(const Buffer<std::uint8_t>& packed, std::size_t index, std::size_t bits) {
  const std::uint8_t* bytes = packed.data() + index * bits / 8;
  const std::size_t shift = index * bits % 8;
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof(word));
  word >>= shift;
  if (shift + bits > 64) word |= std::uint64_t{bytes[sizeof(word)]} << (64 - shift);
  return bits == 64 ? word : word & ((std::uint64_t{1} << bits) - 1);
}

}  // namespace

DiskAnnNodes::DiskAnnNodes(const FileReader& file, std::int64_t range_size, IvfPreamble& preamble)
    : range_size_(range_size) {
  const Header header = ReadHeader(file);
  if (header.count > range_size) {
    throw Corrupt("{} is damaged: it holds {} vectors, and covers {} rows", file.path(),
                  header.count, range_size);
  }
  count_ = static_cast<std::size_t>(header.count);
  codes_offset_ = header.codes.offset;
  row_bytes_ = static_cast<std::size_t>(header.row_bytes());

  const FileReader ahead = ReadAheadOfSearch(file, header);
  ReadIdEncoding(ahead, header.ids);
  CheckIdsAreDistinct(ahead);
  preamble.codec = MakePqCodec(ReadCodebook(ahead, header));
  preamble.metric = header.metric;
  preamble.dimension = header.dimension;
  preamble.vector_count = header.count;
  preamble.list_count = 1;
  preamble.centroids = Buffer<float>(header.dimension);
  std::ranges::fill(preamble.centroids, 0.0F);
}

void DiskAnnNodes::ReadIdEncoding(const FileReader& file, ByteRange section) {
  const auto head = file.Read(section.offset, kSectionHeaderBytes, "the row ids");
  ByteReader in(head, file.path(), section.offset);
  const auto encoding = in.ReadLe<std::uint32_t>("the row ids' encoding");
  id_bits_ = in.ReadLe<std::uint32_t>("the bits of a row id");
  const auto count = in.ReadLe<std::uint64_t>("the number of row ids");
  id_base_ = in.ReadLe<std::uint64_t>("the least row id");
  ExpectZerosToEnd(in);
  const bool is_plain = encoding == 0 && id_bits_ == kPlainIdBits && id_base_ == 0;
  const bool is_packed = encoding == 1 && id_bits_ < kPlainIdBits;
  if (!is_plain && !is_packed)
    throw in.Corrupt("there is no encoding {} of row ids in {} bits", encoding, id_bits_);
  ids_offset_ = section.offset + kSectionHeaderBytes;
  if (count != count_ || IdBytes(run_count() - 1).end() != section.end())
    throw in.Corrupt("{} row ids in {} bytes are not those of {} vectors", count, section.size,
                     count_);
}

void DiskAnnNodes::CheckIdsAreDistinct(const FileReader& file) const {
  std::vector<std::uint64_t> seen;
  for (std::size_t run = 0; run < run_count(); ++run) {
    for (const LocalId id : DecodeIds(file, run)) {
      const auto bit = static_cast<std::size_t>(id);
      if (bit / 64 >= seen.size()) seen.resize(bit / 64 + 1);
      if (TestBit(seen.data(), bit))
        throw Corrupt("{} is damaged: the row id {} repeats", file.path(), bit);
      SetBit(seen.data(), bit);
    }
  }
}

std::size_t DiskAnnNodes::run_size(std::size_t run) const {
  return std::min(kRunNodes, count_ - run * kRunNodes);
}

ByteRange DiskAnnNodes::IdBytes(std::size_t run) const {
  return {ids_offset_ + static_cast<std::int64_t>(run * kRunNodes * id_bits_ / 8),
          static_cast<std::int64_t>((run_size(run) * id_bits_ + 7) / 8)};
}

ByteRange DiskAnnNodes::CodeBytes(std::size_t run) const {
  return {codes_offset_ + static_cast<std::int64_t>(run * kRunNodes * row_bytes_),
          static_cast<std::int64_t>(run_size(run) * row_bytes_)};
}

Buffer<LocalId> DiskAnnNodes::DecodeIds(const FileReader& file, std::size_t run) const {
  const ByteRange range = IdBytes(run);
  const auto packed = file.Read(range.offset, range.size, "the row ids");
  const auto limit = static_cast<std::uint64_t>(range_size_);
  Buffer<LocalId> ids(run_size(run));
  for (std::size_t i = 0; i < ids.size(); ++i) {
    const std::uint64_t step = id_bits_ == 0 ? 0 : Unpack(packed, i, id_bits_);
    if (id_base_ >= limit || step >= limit - id_base_) {
      throw Corrupt("{} is damaged: a row id is outside the {} rows that the index covers",
                    file.path(), limit);
    }
    ids[i] = static_cast<LocalId>(id_base_ + step);
  }
  return ids;
}

DiskAnnNodes::SortedRun DiskAnnNodes::ReadIds(const FileReader& file, std::size_t run,
                                              bool reads_ahead) const {
  const std::array ranges{IdBytes(run), CodeBytes(run)};
  SortedRun sorted{DecodeIds(reads_ahead ? file.ReadAhead(ranges) : file, run),
                   Buffer<std::uint16_t>(run_size(run))};
  constexpr int kPositionBits = 16;
  static_assert(kRunNodes <= 1 << kPositionBits);
  std::vector<std::uint64_t> keys(sorted.ids.size());
  for (std::size_t i = 0; i < keys.size(); ++i)
    keys[i] = static_cast<std::uint64_t>(sorted.ids[i]) << kPositionBits | i;
  std::ranges::sort(keys);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    sorted.ids[i] = static_cast<LocalId>(keys[i] >> kPositionBits);
    sorted.positions[i] = static_cast<std::uint16_t>(keys[i]);
  }
  return sorted;
}

Buffer<std::uint8_t> DiskAnnNodes::ReadCodes(const FileReader& file, std::size_t run,
                                             std::span<const std::uint16_t> positions) const {
  const ByteRange range = CodeBytes(run);
  const auto stored = file.Read(range.offset, range.size, "the codes");
  Buffer<std::uint8_t> codes(positions.size() * row_bytes_);
  for (std::size_t i = 0; i < positions.size(); ++i)
    std::memcpy(&codes[i * row_bytes_], &stored[positions[i] * row_bytes_], row_bytes_);
  return codes;
}

void CheckDiskAnnHeader(const FileReader& file) { ReadHeader(file); }

ByteRange DiskAnnSearchedBytes(const FileReader& file) { return {0, ReadHeader(file).codes.end()}; }

}  // namespace lakesift
