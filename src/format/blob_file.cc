#include "format/blob_file.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "base/byte_writer.h"
#include "base/errors.h"

namespace lakesift {
namespace {

constexpr std::string_view kMagic = "\xCF\x11\x4E\x58";
constexpr std::int64_t kHeaderBytes = 4;
constexpr std::int64_t kTrailerBytes = 12;  // A record's length and checksum.
constexpr std::int64_t kFrameBytes = kHeaderBytes + kTrailerBytes;
constexpr std::int64_t kFooterBytes = 5;
constexpr std::uint8_t kVersion = 1;
constexpr std::int64_t kNullEntry = -1;
constexpr std::int64_t kUnchangedEntry = -2;
constexpr std::int64_t kLongestVarint = 10;

// The bytes before and after a payload.
struct Frame {
  std::array<std::uint8_t, kHeaderBytes> header{};
  std::array<std::uint8_t, kTrailerBytes> trailer{};
};

std::string TrailerOf(ByteSpan payload) {
  std::string trailer;
  AppendLe<std::int64_t>(trailer, std::ssize(payload) + kFrameBytes);
  AppendLe(trailer, Crc32(AsBytes(trailer), Crc32(payload, Crc32(AsBytes(kMagic)))));
  return trailer;
}

// Enough for the first request to bring the index too, unless the blobs are over 100 MB each.
std::int64_t LikelyTailBytes(std::int64_t file_size, std::int64_t row_count) {
  constexpr std::int64_t kBytesPerEntry = 4;
  constexpr std::int64_t kMostRows = 1 << 18;
  return std::min(file_size, kFooterBytes + kBytesPerEntry * std::min(row_count, kMostRows));
}

}  // namespace

BlobIndex::BlobIndex(const FileReader& file, std::int64_t row_count) {
  const std::int64_t tail_size = LikelyTailBytes(file.size(), row_count);
  const FileReader reader = file.ReadAhead(file.size() - tail_size, tail_size);
  const std::int64_t index_end = reader.size() - kFooterBytes;
  const Buffer<std::uint8_t> footer_bytes = reader.Read(index_end, kFooterBytes, "the footer");
  ByteReader footer(footer_bytes, reader.path(), index_end);
  const std::int64_t index_size = footer.ReadLe<std::int32_t>("the index's length");
  if (index_size < row_count || index_size / kLongestVarint > row_count || index_size > index_end) {
    throw footer.Corrupt("an index of {} bytes cannot be that of the {} rows in its manifest",
                         index_size, row_count);
  }
  if (const auto version = footer.ReadLe<std::uint8_t>("the version"); version != kVersion) {
    throw Corrupt("{} is damaged, or of a later format: its version is {}, not {}", reader.path(),
                  version, kVersion);
  }

  const std::int64_t records_end = index_end - index_size;
  const Buffer<std::uint8_t> index_bytes = reader.Read(records_end, index_size, "the index");
  ByteReader index(index_bytes, reader.path(), records_end);
  states_.reserve(row_count);
  offsets_.reserve(row_count + 1);
  offsets_.push_back(0);
  std::uint64_t sum = 0;  // Unsigned, so that a damaged difference wraps.
  for (std::int64_t row = 0; row < row_count; ++row) {
    const std::uint64_t zigzag = index.ReadVarint("an index entry");
    sum += (zigzag >> 1) ^ (0 - (zigzag & 1));
    const auto entry = static_cast<std::int64_t>(sum);
    const std::int64_t offset = offsets_.back();
    if (entry == kNullEntry || entry == kUnchangedEntry) {
      states_.push_back(entry == kNullEntry ? BlobState::kNull : BlobState::kUnchanged);
      offsets_.push_back(offset);
    } else if (entry >= kFrameBytes && entry <= records_end - offset) {
      states_.push_back(BlobState::kValue);
      offsets_.push_back(offset + entry);
    } else {
      throw index.Corrupt("the record of row {} cannot take {} bytes", row, entry);
    }
  }
  if (!index.done())
    throw index.Corrupt("the index has more than its manifest's {} rows", row_count);
  if (offsets_.back() != records_end) {
    throw index.Corrupt("the index lists {} bytes of records, but there are {}", offsets_.back(),
                        records_end);
  }
}

ByteRange BlobIndex::PayloadAt(std::int64_t position) const {
  const std::int64_t offset = offsets_[position];
  return {offset + kHeaderBytes, offsets_[position + 1] - offset - kFrameBytes};
}

std::size_t BlobIndex::bytes() const {
  return sizeof(*this) + std::span(states_).size_bytes() + std::span(offsets_).size_bytes();
}

void ReadBlobPayloads(const FileReader& file, std::span<const FileReader::Piece> payloads) {
  std::vector<Frame> frames(payloads.size());
  std::vector<FileReader::Piece> pieces;
  pieces.reserve(3 * payloads.size());
  for (std::size_t i = 0; i < payloads.size(); ++i) {
    const auto& [offset, out] = payloads[i];
    pieces.push_back({offset - kHeaderBytes, frames[i].header});
    if (!out.empty()) pieces.push_back(payloads[i]);
    pieces.push_back({offset + std::ssize(out), frames[i].trailer});
  }
  file.ReadPieces(pieces, "a blob", Gaps::kSkip);
  for (std::size_t i = 0; i < payloads.size(); ++i) {
    if (AsText(frames[i].header) != kMagic ||
        AsText(frames[i].trailer) != TrailerOf(payloads[i].out)) {
      throw Corrupt("{} is damaged: the blob at byte {} does not match its checksum", file.path(),
                    payloads[i].offset - kHeaderBytes);
    }
  }
}

void VerifyBlobFile(const FileReader& file, std::int64_t row_count) {
  constexpr std::int64_t kStepBytes = 8 << 20;
  const BlobIndex index(file, row_count);
  for (std::int64_t position = 0; position < row_count;) {
    std::vector<ByteRange> ranges;
    std::int64_t bytes = 0;
    for (; position < row_count && bytes < kStepBytes; ++position) {
      if (index.StateAt(position) != BlobState::kValue) continue;
      bytes += ranges.emplace_back(index.PayloadAt(position)).size + kFrameBytes;
    }
    Buffer<std::uint8_t> buffer(bytes);
    std::vector<FileReader::Piece> payloads;
    std::uint8_t* next = buffer.data();
    for (const auto [offset, size] : ranges)
      payloads.push_back(
          {offset, {std::exchange(next, next + size), static_cast<std::size_t>(size)}});
    ReadBlobPayloads(file, payloads);
  }
}

void BlobFileWriter::AddValue(std::string_view payload) {
  Write(kMagic);
  Write(payload);
  Write(TrailerOf(AsBytes(payload)));
  AddToIndex(std::ssize(payload) + kFrameBytes);
}

void BlobFileWriter::AddNull() { AddToIndex(kNullEntry); }

void BlobFileWriter::AddUnchanged() { AddToIndex(kUnchangedEntry); }

void BlobFileWriter::Close() {
  if (!std::in_range<std::int32_t>(index_.size()))
    throw Unsupported("a blob file cannot hold {} rows", row_count_);
  AppendLe(index_, static_cast<std::int32_t>(index_.size()));
  AppendLe(index_, kVersion);
  Write(index_);
  output_->Write(buffered_);
  output_->Close();
}

void BlobFileWriter::AddToIndex(std::int64_t entry) {
  const std::int64_t difference = entry - std::exchange(last_entry_, entry);
  AppendVarint(index_, static_cast<std::uint64_t>((difference << 1) ^ (difference >> 63)));
  ++row_count_;
}

// Small records share a write, and large ones are not copied.
void BlobFileWriter::Write(std::string_view bytes) {
  constexpr std::size_t kBufferBytes = 256 << 10;
  size_ += std::ssize(bytes);
  if (buffered_.size() + bytes.size() > kBufferBytes) {
    output_->Write(buffered_);
    buffered_.clear();
  }
  if (bytes.size() > kBufferBytes) return output_->Write(bytes);
  buffered_ += bytes;
}

// Version 2 has a magic number after its version byte, and version 1 has none.
bool IsBlobDescriptor(std::string_view bytes) {
  const std::string_view head = bytes.starts_with('\1') ? "\1" : "\2CSEDBOLB";
  std::uint32_t uri_size = 0;
  const std::size_t fixed_size = head.size() + sizeof(uri_size) + 2 * sizeof(std::int64_t);
  if (!bytes.starts_with(head) || bytes.size() < fixed_size) return false;
  std::memcpy(&uri_size, bytes.data() + head.size(), sizeof(uri_size));
  return uri_size <= bytes.size() - fixed_size;
}

}  // namespace lakesift
