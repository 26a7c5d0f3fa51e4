#include <arrow/util/compression.h>

#include <algorithm>
#include <map>
#include <memory>
#include <utility>

#include "format/avro.h"
#include "io/cache.h"
#include "types/arrow_types.h"

namespace lakesift {

struct AvroValue {
  const AvroType* type = nullptr;  // Never a union.
  std::int64_t number = 0;
  ByteSpan bytes;
  ByteSpan encoded;
  std::vector<AvroValue> items;  // Of an array or a record.
  std::string_view name;         // Of a record's field.
  std::size_t next_field = 0;    // Fields are mostly asked for in order.
  bool read = false;
};

namespace {

// Bounds what a damaged block can decompress to. Writers close a block at about 64 KiB.
constexpr std::size_t kMaxBlockBytes = std::size_t{256} << 20;
// Nulls and empty records take no bytes, so a block's size alone does not bound the work of
// decoding it. It may hold this many values for each byte, and some more.
constexpr std::size_t kMaxValuesPerByte = 4;
constexpr std::size_t kMaxExtraValues = 4096;

std::int64_t ReadLong(ByteReader& in, const char* what) {
  const std::uint64_t zigzag = in.ReadVarint(what);
  return static_cast<std::int64_t>((zigzag >> 1) ^ (0 - (zigzag & 1)));
}

ByteSpan ReadSized(ByteReader& in, const char* what) {
  return in.ReadBytes(ReadLong(in, what), what);
}

// Calls `read_item` for each item of an array or a map.
template <typename ReadItem>
void ReadItems(ByteReader& in, const ReadItem& read_item) {
  while (const std::int64_t signed_count = ReadLong(in, "an item count")) {
    auto count = static_cast<std::uint64_t>(signed_count);
    if (signed_count < 0) {
      count = 0 - count;
      ReadLong(in, "the size of some items");
    }
    if (count > in.remaining()) throw in.Corrupt("{} items cannot fit", count);
    for (; count > 0; --count) read_item();
  }
}

class BlockDecoder {
 public:
  BlockDecoder(ByteSpan bytes, std::string_view path)
      : in_(bytes, path), values_left_(kMaxValuesPerByte * bytes.size() + kMaxExtraValues) {}

  bool done() const { return in_.done(); }

  // Reuses the memory of `out`.
  void Decode(const AvroType& type, AvroValue& out) {
    if (values_left_-- == 0) throw in_.Corrupt("a block holds too many values for its size");
    const ByteSpan start = in_.rest();
    out.type = &type;
    out.read = false;
    switch (type.kind) {
      case AvroKind::kNull:
        break;
      case AvroKind::kBoolean:
        in_.ReadBytes(1, "a boolean");
        break;
      case AvroKind::kInt:
      case AvroKind::kLong:
      case AvroKind::kEnum:
        out.number = ReadLong(in_, "a number");
        break;
      case AvroKind::kFloat:
        in_.ReadBytes(sizeof(float), "a float");
        break;
      case AvroKind::kDouble:
        in_.ReadBytes(sizeof(double), "a double");
        break;
      case AvroKind::kFixed:
        out.bytes = in_.ReadBytes(type.fixed_size, "fixed bytes");
        break;
      case AvroKind::kBytes:
      case AvroKind::kString:
        out.bytes = ReadSized(in_, "a string");
        break;
      case AvroKind::kRecord:
        out.items.resize(type.children.size());
        for (std::size_t i = 0; i < out.items.size(); ++i) {
          out.items[i].name = type.children[i].field_name;
          Decode(type.children[i], out.items[i]);
        }
        break;
      case AvroKind::kArray:
      case AvroKind::kMap:
        out.items.clear();
        ReadItems(in_, [&] {
          if (type.kind == AvroKind::kMap) ReadSized(in_, "a key");
          Decode(type.children[0], out.items.emplace_back());
        });
        break;
      case AvroKind::kUnion: {
        const auto branch = static_cast<std::uint64_t>(ReadLong(in_, "a union's branch"));
        if (branch >= type.children.size()) throw in_.Corrupt("a union has no branch {}", branch);
        Decode(type.children[branch], out);
        return;
      }
    }
    out.encoded = start.first(start.size() - in_.remaining());
  }

 private:
  ByteReader in_;
  std::size_t values_left_;
};

std::unique_ptr<arrow::util::Codec> CodecNamed(std::string_view name, std::string_view path) {
  using arrow::util::Codec;
  const auto checked = [&](auto codec) {
    return ValueOrThrow(std::move(codec), ErrorKind::kUnsupported, path);
  };
  if (name == "null") return nullptr;
  if (name == "zstandard") return checked(Codec::Create(arrow::Compression::ZSTD));
  if (name == "snappy") return checked(Codec::Create(arrow::Compression::SNAPPY));
  if (name == "bzip2") return checked(Codec::Create(arrow::Compression::BZ2));
  if (name == "deflate") {
    arrow::util::GZipCodecOptions options;
    options.gzip_format = arrow::util::GZipFormat::DEFLATE;
    return checked(Codec::Create(arrow::Compression::GZIP, options));
  }
  throw Unsupported("{}: the Avro codec \"{}\" is not supported", path, name);
}

// Layout: Snappy, which starts with its size | CRC-32 of the plain bytes (u32be).
std::vector<std::uint8_t> DecompressSnappy(arrow::util::Codec& codec, ByteReader in) {
  const std::uint64_t size = ByteReader(in).ReadVarint("a block's size");
  if (size > kMaxBlockBytes) throw in.Corrupt("a block is too large");
  const ByteSpan body = in.ReadBytes(in.remaining() - sizeof(std::uint32_t), "a block");
  std::vector<std::uint8_t> plain(size);
  ValueOrThrow(codec.Decompress(std::ssize(body), body.data(), std::ssize(plain), plain.data()),
               ErrorKind::kCorrupt, in.path());
  if (in.ReadBe<std::uint32_t>("a checksum") != Crc32(plain)) throw in.Corrupt("checksum mismatch");
  return plain;
}

std::vector<std::uint8_t> Decompress(arrow::util::Codec* codec, ByteReader in) {
  if (codec == nullptr) return {in.rest().begin(), in.rest().end()};
  if (codec->compression_type() == arrow::Compression::SNAPPY) return DecompressSnappy(*codec, in);
  const auto stream = ValueOrThrow(codec->MakeDecompressor(), ErrorKind::kUnsupported, in.path());
  std::vector<std::uint8_t> plain;
  std::size_t size = 0;
  while (!stream->IsFinished()) {
    if (size == plain.size()) {
      if (size >= kMaxBlockBytes) throw in.Corrupt("a block is too large");
      plain.resize(std::max<std::size_t>(4096, 2 * size));
    }
    const auto step = ValueOrThrow(
        stream->Decompress(std::ssize(in.rest()), in.rest().data(),
                           static_cast<std::int64_t>(plain.size() - size), plain.data() + size),
        ErrorKind::kCorrupt, in.path());
    in.ReadBytes(step.bytes_read, "a block");
    size += step.bytes_written;
    if (step.bytes_read == 0 && step.bytes_written == 0 && !stream->IsFinished()) {
      throw in.Corrupt("a compressed block ends early");
    }
  }
  plain.resize(size);
  return plain;
}

struct ParsedSchema {
  AvroType type;
  std::size_t json_size = 0;

  std::size_t bytes() const { return 4 * json_size; }
};

// Cached: a table's many small manifests share a few schemas, which take longer to parse than the
// entries.
std::shared_ptr<const ParsedSchema> SchemaOf(std::string_view json, std::string_view path) {
  return Cache::Global().GetOrLoad<ParsedSchema>({CacheOwner().With(json)}, [&] {
    return ParsedSchema{ParseAvroSchema(json, path), json.size()};
  });
}

}  // namespace

bool AvroDatum::is_null() const {
  return value_ == nullptr || value_->type->kind == AvroKind::kNull;
}

Error AvroDatum::Invalid(std::string_view problem) const {
  return Corrupt("{}: {} {}", path_, name_, problem);
}

AvroValue& AvroDatum::Expect(std::initializer_list<AvroKind> kinds, std::string_view noun) const {
  if (is_null() || std::ranges::count(kinds, value_->type->kind) == 0) {
    throw Invalid(fmt::format("is missing or not {}", noun));
  }
  return *value_;
}

std::int64_t AvroDatum::Long() const {
  return Expect({AvroKind::kInt, AvroKind::kLong}, "an integer").number;
}

int AvroDatum::Int() const {
  const std::int64_t number = Long();
  if (!std::in_range<int>(number)) throw Invalid("is out of range");
  return static_cast<int>(number);
}

std::string AvroDatum::Bytes() const {
  return std::string(AsText(Expect({AvroKind::kBytes, AvroKind::kString}, "a string").bytes));
}

std::vector<AvroDatum> AvroDatum::Items() const {
  std::vector<AvroValue>& values = Expect({AvroKind::kArray}, "an array").items;
  std::vector<AvroDatum> items;
  items.reserve(values.size());
  for (AvroValue& item : values) items.emplace_back(&item, name_, path_);
  return items;
}

AvroDatum AvroDatum::operator[](std::string_view field) const {
  std::vector<AvroValue>& fields = Expect({AvroKind::kRecord}, "a record").items;
  for (std::size_t tried = 0; tried < fields.size(); ++tried) {
    AvroValue& candidate = fields[value_->next_field++ % fields.size()];
    if (candidate.name == field) {
      candidate.read = true;
      return {&candidate, candidate.name, path_};
    }
  }
  return {nullptr, field, path_};
}

UnknownFields AvroDatum::Unread() const {
  UnknownFields unread;
  for (const AvroValue& field : value_->items) {
    if (field.read || field.type->kind == AvroKind::kNull) continue;
    unread.push_back({std::string(field.name),
                      field.type->ToJson(fmt::format("{}_{}", name_, field.name)),
                      std::string(AsText(field.encoded))});
  }
  return unread;
}

void ReadAvro(ByteSpan bytes, std::string_view path,
              const std::function<void(const AvroDatum&)>& on_record) {
  for (const std::string_view other : {"ORC", "PAR1"}) {
    if (AsText(bytes).starts_with(other)) {
      throw Unsupported("{}: manifests in ORC or Parquet (manifest.format) are not supported",
                        path);
    }
  }
  ByteReader in(bytes, path);
  if (AsText(in.ReadBytes(kAvroMagic.size(), "the magic")) != kAvroMagic) {
    throw Corrupt("{}: not an Avro file", path);
  }
  std::map<std::string_view, std::string_view> header;
  ReadItems(in, [&] {
    const std::string_view key = AsText(ReadSized(in, "a header key"));
    header[key] = AsText(ReadSized(in, "a header value"));
  });
  const ByteSpan sync = in.ReadBytes(kAvroSyncSize, "the sync marker");
  const std::string_view schema_json = header["avro.schema"];
  const std::string_view codec_name = header.try_emplace("avro.codec", "null").first->second;
  if (const auto crc = header.find(kAvroChecksumKey);
      crc != header.end() &&
      crc->second != AvroChecksum(schema_json, codec_name, AsText(in.rest()))) {
    throw Corrupt("{}: checksum mismatch", path);
  }
  const auto schema = SchemaOf(schema_json, path);
  const auto codec = CodecNamed(codec_name, path);

  AvroValue record;
  while (!in.done()) {
    const std::int64_t count = ReadLong(in, "a block's record count");
    const ByteReader stored = in.ReadSlice(ReadLong(in, "a block's size"), "a block");
    if (!std::ranges::equal(in.ReadBytes(kAvroSyncSize, "a sync marker"), sync)) {
      throw in.Corrupt("a block does not end with the sync marker");
    }
    const std::vector<std::uint8_t> block = Decompress(codec.get(), stored);
    BlockDecoder decoder(block, path);
    for (std::int64_t i = 0; i < count; ++i) {
      decoder.Decode(schema->type, record);
      on_record(AvroDatum(&record, "entry", path));
    }
    if (!decoder.done()) throw in.Corrupt("a block holds more than its {} records", count);
  }
}

}  // namespace lakesift
