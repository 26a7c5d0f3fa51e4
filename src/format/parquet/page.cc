#include "format/parquet/page.h"

#include <algorithm>
#include <bit>

#include "types/arrow_types.h"

namespace lakesift {
namespace {

// The type codes of Thrift's compact protocol.
enum ThriftType : std::uint8_t {
  kTrue = 1,
  kFalse,
  kByte,
  kI16,
  kI32,
  kI64,
  kDouble,
  kBinary,
  kList,
  kSet,
  kMap,
  kStruct,
};
constexpr int kMaxThriftDepth = 16;

std::int32_t ReadThriftInt(ByteReader& in) {
  const auto zigzag = static_cast<std::uint32_t>(in.ReadVarint("page header"));
  return static_cast<std::int32_t>((zigzag >> 1) ^ -(zigzag & 1));
}

void SkipThriftValue(ByteReader& in, int type, int depth);

// Calls `read(id, type)` for each field. It reads the value, or returns false to have it skipped.
template <typename Read>
void ReadThriftStruct(ByteReader& in, int depth, const Read& read) {
  std::int64_t id = 0;
  while (const auto tag = in.ReadLe<std::uint8_t>("page header")) {
    id = tag >> 4 == 0 ? ReadThriftInt(in) : id + (tag >> 4);
    if (!read(id, tag & 15)) SkipThriftValue(in, tag & 15, depth + 1);
  }
}

void SkipThriftValue(ByteReader& in, int type, int depth) {
  if (depth > kMaxThriftDepth) throw in.Corrupt("a page header nests too deeply");
  switch (type) {
    case kTrue:
    case kFalse:
      return;
    case kByte:
    case kDouble:
      in.ReadBytes(type == kByte ? 1 : 8, "page header");
      return;
    case kI16:
    case kI32:
    case kI64:
      in.ReadVarint("page header");
      return;
    case kBinary:
      in.ReadBytes(in.ReadVarint("page header"), "page header");
      return;
    case kList:
    case kSet: {
      const auto tag = in.ReadLe<std::uint8_t>("page header");
      const int element = (tag & 15) <= kFalse ? kByte : tag & 15;
      std::uint64_t count = tag >> 4 == 15 ? in.ReadVarint("page header") : tag >> 4;
      while (count-- > 0) SkipThriftValue(in, element, depth + 1);
      return;
    }
    case kStruct:
      ReadThriftStruct(in, depth, [](std::int64_t, int) { return false; });
      return;
    default:
      throw in.Corrupt("a page header has a field of type {}", type);
  }
}

// Reads a struct whose first fields are 32-bit integers.
void ReadPageDetails(ByteReader& in, std::initializer_list<std::int32_t*> fields, bool& flag) {
  ReadThriftStruct(in, 1, [&](std::int64_t id, int type) {
    if (type == kTrue || type == kFalse) {
      if (id == std::ssize(fields) + 1) flag = type == kTrue;
      return true;
    }
    if (type != kI32 || id < 1 || id > std::ssize(fields)) return false;
    *fields.begin()[id - 1] = ReadThriftInt(in);
    return true;
  });
}

// Decodes Parquet's hybrid of run lengths and bit packing.
std::vector<LevelRun> DecodeRuns(ByteReader in, int max_level, std::int32_t count,
                                 std::int16_t LevelRun::* level) {
  const auto width = static_cast<unsigned>(std::bit_width(static_cast<unsigned>(max_level)));
  std::vector<LevelRun> runs;
  const auto add = [&](unsigned value, std::int32_t times) {
    if (value > static_cast<unsigned>(max_level)) throw in.Corrupt("a level is out of range");
    const auto narrow = static_cast<std::int16_t>(value);
    if (runs.empty() || runs.back().*level != narrow) runs.emplace_back().*level = narrow;
    runs.back().count += times;
    count -= times;
  };
  while (count > 0) {
    const std::uint64_t tag = in.ReadVarint("levels");
    const std::uint64_t length = std::min<std::uint64_t>(tag >> 1, count);
    if (length == 0) throw in.Corrupt("a run of levels is empty");
    if ((tag & 1) == 0) {
      add(in.ReadLe<std::uint8_t>("levels"), static_cast<std::int32_t>(length));
      continue;
    }
    unsigned bits = 0;
    unsigned bit_count = 0;
    for (std::uint64_t left = std::min<std::uint64_t>(8 * length, count); left > 0; --left) {
      if (bit_count < width) {
        bits |= unsigned{in.ReadLe<std::uint8_t>("levels")} << bit_count;
        bit_count += 8;
      }
      add(bits & ((1U << width) - 1), 1);
      bits >>= width;
      bit_count -= width;
    }
  }
  return runs;
}

}  // namespace

PageHeader ReadPageHeader(ByteReader& in) {
  PageHeader header;
  int details_kind = -1;
  ReadThriftStruct(in, 0, [&](std::int64_t id, int type) {
    bool unused = false;
    if (type == kI32 && id >= 1 && id <= 4) {
      const std::int32_t value = ReadThriftInt(in);
      if (id == 1) header.kind = value;
      if (id == 2) header.plain_bytes = value;
      if (id == 3) header.stored_bytes = value;
      if (id == 4) header.checksum = static_cast<std::uint32_t>(value);
    } else if (type == kStruct && id == 5) {
      details_kind = PageHeader::kDataV1;
      ReadPageDetails(in,
                      {&header.level_count, &header.encoding, &header.definition_encoding,
                       &header.repetition_encoding},
                      unused);
    } else if (type == kStruct && id == 7) {
      details_kind = PageHeader::kDictionary;
      ReadPageDetails(in, {&header.level_count, &header.encoding}, unused);
    } else if (type == kStruct && id == 8) {
      details_kind = PageHeader::kDataV2;
      std::int32_t null_count = 0;
      ReadPageDetails(in,
                      {&header.level_count, &null_count, &header.row_count, &header.encoding,
                       &header.definition_bytes, &header.repetition_bytes},
                      header.compressed);
    } else {
      return false;
    }
    return true;
  });
  if (header.kind != details_kind ||
      std::min({header.kind, header.plain_bytes, header.stored_bytes, header.level_count,
                header.row_count, header.definition_bytes, header.repetition_bytes}) < 0) {
    throw in.Corrupt("a page header is malformed");
  }
  return header;
}

PageReader::PageReader(arrow::Compression::type compression, std::int64_t max_plain_bytes,
                       std::string_view path)
    : compression_(compression), max_plain_bytes_(max_plain_bytes), path_(path) {
  if (compression != arrow::Compression::UNCOMPRESSED) {
    codec_ = ValueOrThrow(arrow::util::Codec::Create(compression), ErrorKind::kUnsupported, path);
  }
}

bool PageReader::reads_prefixes() const {
  return codec_ == nullptr || compression_ == arrow::Compression::ZSTD;
}

void PageReader::Open(const PageHeader& header, ByteSpan stored, bool lazily) {
  header_ = header;
  ByteReader in(stored, path_);
  repetition_bytes_ = in.ReadBytes(header.repetition_bytes, "repetition levels");
  definition_bytes_ = in.ReadBytes(header.definition_bytes, "definition levels");
  if (header.plain_bytes > max_plain_bytes_ || std::cmp_less(header.plain_bytes, in.position())) {
    throw Corrupt("{}: a page claims to hold {} bytes", path_, header.plain_bytes);
  }
  body_bytes_ = header.plain_bytes - in.position();
  position_ = 0;
  input_ = {};
  stream_ = nullptr;
  if (codec_ == nullptr || !header.compressed || body_bytes_ == 0) {
    ready_ = in.rest();
    return;
  }
  if (scratch_.size() < body_bytes_)
    scratch_ = Buffer<std::uint8_t>(body_bytes_ + body_bytes_ / 16);
  if (lazily && reads_prefixes()) {
    stream_ = ValueOrThrow(codec_->MakeDecompressor(), ErrorKind::kCorrupt, path_);
    input_ = in.rest();
    ready_ = {};
    return;
  }
  const std::int64_t size =
      ValueOrThrow(codec_->Decompress(std::ssize(in.rest()), in.rest().data(),
                                      static_cast<std::int64_t>(body_bytes_), scratch_.data()),
                   ErrorKind::kCorrupt, path_);
  ready_ = {scratch_.data(), static_cast<std::size_t>(size)};
}

void PageReader::DecompressUpTo(std::size_t end) {
  while (stream_ != nullptr && ready_.size() < end) {
    const auto step =
        ValueOrThrow(stream_->Decompress(std::ssize(input_), input_.data(),
                                         static_cast<std::int64_t>(end - ready_.size()),
                                         scratch_.data() + ready_.size()),
                     ErrorKind::kCorrupt, path_);
    if (step.bytes_read == 0 && step.bytes_written == 0) return;
    input_ = input_.subspan(step.bytes_read);
    ready_ = {scratch_.data(), ready_.size() + step.bytes_written};
  }
}

ByteSpan PageReader::ReadBody(std::size_t size) {
  const std::size_t end = position_ + size;
  if (end <= body_bytes_) DecompressUpTo(end);
  if (end > std::min(body_bytes_, ready_.size())) throw Corrupt("{}: a page ends early", path_);
  return ready_.subspan(std::exchange(position_, end), size);
}

std::vector<LevelRun> PageReader::ReadRuns(int max_level, int encoding, ByteSpan separate_bytes,
                                           std::int16_t LevelRun::* level) {
  if (header_.level_count == 0) return {};
  if (max_level == 0) return {{.count = header_.level_count}};
  if (encoding != parquet::Encoding::RLE) {
    throw Corrupt("{}: a page's levels have encoding {}", path_, encoding);
  }
  ByteSpan bytes = separate_bytes;
  if (header_.kind == PageHeader::kDataV1) {
    bytes = ReadBody(ByteReader(ReadBody(4), path_).ReadLe<std::uint32_t>("size of levels"));
  }
  return DecodeRuns({bytes, path_}, max_level, header_.level_count, level);
}

std::vector<LevelRun> PageReader::ReadRepetitions(int max_repetition) {
  return ReadRuns(max_repetition, header_.repetition_encoding, repetition_bytes_,
                  &LevelRun::repetition);
}

std::vector<LevelRun> PageReader::ReadLevels(int max_repetition, int max_definition) {
  std::vector<LevelRun> repetitions = ReadRepetitions(max_repetition);
  std::vector<LevelRun> definitions = ReadRuns(max_definition, header_.definition_encoding,
                                               definition_bytes_, &LevelRun::definition);
  if (max_repetition == 0) return definitions;
  std::vector<LevelRun> runs;
  runs.reserve(repetitions.size() + definitions.size());
  auto definition = definitions.begin();
  for (LevelRun& repetition : repetitions) {
    while (repetition.count > 0) {
      const std::int32_t count = std::min(repetition.count, definition->count);
      runs.push_back({count, repetition.repetition, definition->definition});
      repetition.count -= count;
      definition->count -= count;
      if (definition->count == 0) ++definition;
    }
  }
  return runs;
}

ByteSpan PageReader::ReadValues(std::size_t max_bytes) {
  return ReadBody(std::min(max_bytes, body_bytes_ - position_));
}

}  // namespace lakesift
