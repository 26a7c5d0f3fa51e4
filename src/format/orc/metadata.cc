#include "format/orc/metadata.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "format/orc/protobuf.h"

namespace lakesift {
namespace {

constexpr std::string_view kMagic = "ORC";
constexpr std::int64_t kMostPostscriptBytes = 255;
// The first request for a remote file takes this much of its end, or all of a small one.
constexpr std::int64_t kTailGuess = 32 << 10;
constexpr std::int64_t kSmallFileBytes = 128 << 10;
// Decompressed: of the footer, of a row index, and of all stripes' footers together.
constexpr std::int64_t kMostMetadataBytes = 64 << 20;
constexpr std::size_t kMostColumns = 100'000;

class MetadataReader {
 public:
  explicit MetadataReader(const FileReader& reader) : reader_(reader), path_(reader.path()) {}

  OrcMetadata Read() && {
    const ByteRange footer = ReadPostscript();
    content_end_ = footer.offset;
    ParseFooter(ReadOrcMessage(reader_, metadata_.compression, footer));
    ReadStripeFooters();
    return std::move(metadata_);
  }

 private:
  void Require(bool condition, std::string_view problem) const {
    if (!condition) throw Corrupt("{}: {}", path_, problem);
  }

  std::int64_t AtMost(std::uint64_t value, std::int64_t most, std::string_view what) const {
    if (std::cmp_greater(value, most))
      throw Corrupt("{}: {} is {}, but can be at most {}", path_, what, value, most);
    return static_cast<std::int64_t>(value);
  }

  // Returns where the footer is.
  ByteRange ReadPostscript() {
    const std::int64_t size = std::min(reader_.size(), kMostPostscriptBytes + 1);
    const auto tail = reader_.Read(reader_.size() - size, size, "ORC postscript");
    const std::string_view text = AsText(tail);
    const std::int64_t length = tail.empty() ? 0 : tail[size - 1];
    if (length >= size || !text.substr(size - 1 - length, length).ends_with(kMagic))
      throw Corrupt("{} does not end as an ORC file does", path_);
    const std::int64_t end = reader_.size() - 1 - length;
    std::int64_t footer_bytes = 0;
    std::uint64_t codec = OrcCompression::kNone;
    std::optional<std::uint64_t> major_version;
    ForEachProtoField(text.substr(size - 1 - length, length), path_, [&](const ProtoField& field) {
      if (field.number == 1) footer_bytes = AtMost(field.varint, end, "the ORC footer's size");
      if (field.number == 2) codec = AtMost(field.varint, OrcCompression::kBrotli, "the ORC codec");
      if (field.number == 3) {
        metadata_.compression.block_bytes =
            AtMost(field.varint, OrcCompression::kMaxBlockBytes, "the ORC block size");
      }
      if (field.number == 4) {
        ForEachVarint(field, path_,
                      [&](auto part) { major_version = major_version.value_or(part); });
      }
    });
    if (major_version > 0U)
      throw Unsupported("{} has version {} of the ORC format", path_, *major_version);
    if (codec == OrcCompression::kLzo || codec == OrcCompression::kBrotli) {
      throw Unsupported("{} is compressed with {}, which is not read from ORC files", path_,
                        codec == OrcCompression::kLzo ? "LZO" : "Brotli");
    }
    metadata_.compression.kind = static_cast<OrcCompression::Kind>(codec);
    return {end - footer_bytes, footer_bytes};
  }

  void ParseFooter(std::string_view footer) {
    std::uint64_t claimed_rows = 0;
    ForEachProtoField(footer, path_, [&](const ProtoField& field) {
      if (field.number == 3) AddStripe(field.bytes);
      if (field.number == 4) AddType(field.bytes);
      if (field.number == 6) claimed_rows = field.varint;
      if (field.number == 8) {
        metadata_.row_index_stride = AtMost(field.varint, std::numeric_limits<std::uint32_t>::max(),
                                            "the ORC row index stride");
      }
      if (field.number == 9) metadata_.is_from_java = field.varint == 0;
      if (field.number == 10) throw Unsupported("{} is encrypted", path_);
    });
    if (std::cmp_not_equal(claimed_rows, metadata_.row_count))
      throw Corrupt("{}: its stripes do not hold its {} rows", path_, claimed_rows);
    std::vector<OrcType>& types = metadata_.types;
    Require(!types.empty() && types[0].kind == OrcKind::kStruct && links_ == types.size() - 1 &&
                last_child_ < types.size(),
            "its ORC types are not a tree");
    std::size_t column = 0;
    ForEachProtoField(footer, path_, [&](const ProtoField& field) {
      if (field.number == 7 && column < types.size()) AddStatistics(field.bytes, types[column++]);
    });
  }

  void AddStripe(std::string_view message) {
    const auto [unused, offset, index_bytes, data_bytes, footer_bytes, rows] =
        ReadProtoIntegers<6>(message, path_);
    const std::int64_t begin = AtMost(offset, content_end_, "an ORC stripe's offset");
    std::int64_t end = begin;
    for (const std::uint64_t part : {index_bytes, data_bytes, footer_bytes})
      end += AtMost(part, content_end_ - end, "the size of a part of an ORC stripe");
    const std::int64_t first_row = metadata_.row_count;
    metadata_.row_count +=
        AtMost(rows, std::numeric_limits<std::int32_t>::max(), "an ORC stripe's count of rows");
    if (rows == 0) return;
    Require(footer_bytes > 0 && (footers_.empty() || begin >= footers_.back().end()),
            "its ORC stripes overlap");
    const std::int64_t footer_offset = end - static_cast<std::int64_t>(footer_bytes);
    footers_.push_back({footer_offset, end - footer_offset});
    metadata_.stripes.push_back({{first_row, metadata_.row_count}, {begin, footer_offset - begin}});
  }

  void AddType(std::string_view message) {
    const std::size_t column = metadata_.types.size();
    AtMost(column, kMostColumns, "the number of ORC columns");
    OrcType& type = metadata_.types.emplace_back();
    const auto add_child = [&](std::uint64_t child) {
      Require(child > column && ++links_ <= kMostColumns, "its ORC types are not a tree");
      last_child_ = std::max(last_child_, child);
      type.children.push_back(child);
    };
    ForEachProtoField(message, path_, [&](const ProtoField& field) {
      constexpr auto kOther = static_cast<std::uint64_t>(OrcKind::kOther);
      if (field.number == 1) type.kind = static_cast<OrcKind>(std::min(field.varint, kOther));
      if (field.number == 2) ForEachVarint(field, path_, add_child);
      if (field.number == 3) {
        Require(type.names.size() < type.children.size(), "an ORC struct has too many names");
        type.names.emplace_back(field.bytes);
      }
      if (field.number == 5) type.precision = field.varint;
      if (field.number == 6) type.scale = field.varint;
    });
    Require(type.kind != OrcKind::kStruct || type.names.size() == type.children.size(),
            "an ORC struct has too few names");
  }

  void AddStatistics(std::string_view message, OrcType& type) const {
    const auto find_signed = [&](std::string_view statistics, std::uint64_t number) {
      std::optional<std::int64_t> value;
      ForEachProtoField(statistics, path_, [&](const ProtoField& field) {
        if (field.number == number) value = static_cast<std::int64_t>(UnZigZag(field.varint));
      });
      return value;
    };
    ForEachProtoField(message, path_, [&](const ProtoField& field) {
      if (field.number == 1) type.values = static_cast<double>(field.varint);
      if (field.number == 4 || field.number == 8) {
        const auto sum = find_signed(field.bytes, field.number == 4 ? 3 : 1);
        type.string_bytes = std::max(0.0, static_cast<double>(sum.value_or(0)));
      }
      if (field.number == 9) {
        type.least_millis = find_signed(field.bytes, 3);
        type.most_millis = find_signed(field.bytes, 4);
      }
    });
  }

  void ReadStripeFooters() {
    const FileReader reader = reader_.ReadAhead(footers_);
    std::uint64_t total = 0;
    for (std::size_t i = 0; i < footers_.size(); ++i) {
      metadata_.stripes[i].footer = ReadOrcMessage(reader, metadata_.compression, footers_[i]);
      total += metadata_.stripes[i].footer.size();
      AtMost(total, kMostMetadataBytes, "the size of the ORC stripes' footers");
    }
  }

  const FileReader& reader_;
  std::string_view path_;
  OrcMetadata metadata_;
  std::int64_t content_end_ = 0;
  std::vector<ByteRange> footers_;  // Of the stripes.
  std::size_t links_ = 0;           // From types to their children.
  std::uint64_t last_child_ = 0;
};

}  // namespace

std::shared_ptr<const OrcMetadata> OrcMetadata::Of(const File& file, const FileReader& reader,
                                                   Context& context) {
  return Cache::Global().GetOrLoad<OrcMetadata>({file.id()}, context, [&] {
    const std::int64_t tail = reader.size() <= kSmallFileBytes ? reader.size() : kTailGuess;
    const FileReader ahead = reader.ReadAhead(reader.size() - tail, tail);
    return MetadataReader(ahead).Read();
  });
}

std::size_t OrcMetadata::bytes() const {
  std::size_t total = sizeof(*this) + types.capacity() * (sizeof(OrcType) + sizeof(std::size_t)) +
                      stripes.capacity() * sizeof(OrcStripe);
  for (const OrcType& type : types) {
    for (const std::string& name : type.names) total += sizeof(std::string) + name.size();
  }
  for (const OrcStripe& stripe : stripes) total += stripe.footer.capacity();
  return total;
}

std::string ReadOrcMessage(const FileReader& reader, OrcCompression compression, ByteRange range) {
  if (range.size < kMostMetadataBytes) {
    const FileReader ahead = reader.Holds(range) ? reader : reader.ReadAhead({&range, 1});
    OrcStream stream(ahead, compression, range);
    std::string message;
    if (stream.ReadAtMost(kMostMetadataBytes, message) < kMostMetadataBytes) {
      stream.RequireEnd();
      return message;
    }
  }
  throw Corrupt("{}: its ORC metadata takes over {} MB", reader.path(), kMostMetadataBytes >> 20);
}

}  // namespace lakesift
