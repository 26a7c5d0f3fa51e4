#include "plain_avro.h"

#include <arrow/util/compression.h>

#include <array>
#include <map>

#include "base/byte_writer.h"
#include "format/avro_schema.h"
#include "format/manifest.h"
#include "harness.h"

namespace lakesift::fuzz {
namespace {

// Avro doubles the numbers that are not negative.
std::string_view ReadSized(ByteReader& in) {
  return AsText(in.ReadBytes(in.ReadVarint("a size") / 2, "a value"));
}

void AppendSized(std::string& out, std::string_view bytes) {
  AppendVarint(out, 2 * bytes.size());
  out += bytes;
}

// Returns the schema, and leaves `in` at the first block.
std::string ReadHeader(ByteReader& in) {
  in.ReadBytes(kAvroMagic.size(), "the magic");
  std::map<std::string_view, std::string_view> header;
  for (std::uint64_t left = in.ReadVarint("a count") / 2; left > 0; --left) {
    const std::string_view key = ReadSized(in);
    header[key] = ReadSized(in);
  }
  in.ReadBytes(1 + kAvroSyncSize, "the header's end");
  return std::string(header.at("avro.schema"));
}

std::string SchemaOf(const std::string& file) {
  ByteReader in(AsBytes(file), "a seed");
  return ReadHeader(in);
}

std::string Compress(std::string_view codec_name, ByteSpan plain) {
  using arrow::util::Codec;
  arrow::util::GZipCodecOptions raw_deflate;
  raw_deflate.gzip_format = arrow::util::GZipFormat::DEFLATE;
  const auto codec = (codec_name == "snappy" ? Codec::Create(arrow::Compression::SNAPPY)
                                             : Codec::Create(arrow::Compression::GZIP, raw_deflate))
                         .ValueOrDie();
  std::vector<std::uint8_t> stored(codec->MaxCompressedLen(std::ssize(plain), plain.data()));
  stored.resize(codec->Compress(std::ssize(plain), plain.data(), std::ssize(stored), stored.data())
                    .ValueOrDie());
  if (codec_name == "snappy") stored.resize(stored.size() + sizeof(std::uint32_t));  // The CRC.
  return std::string(AsText(stored));
}

}  // namespace

ManifestKind KindOf(std::string_view path) {
  const std::string_view name = path.substr(path.rfind('/') + 1);
  if (name.starts_with("index-")) return ManifestKind::kIndex;
  return name.starts_with("manifest-list-") ? ManifestKind::kList : ManifestKind::kManifest;
}

std::string Rewrite(ManifestKind kind, std::string_view file) {
  const ByteSpan bytes = AsBytes(file);
  if (kind == ManifestKind::kList) return EncodeManifestList(DecodeManifestList(bytes, "a list"));
  if (kind == ManifestKind::kManifest) return EncodeManifest(DecodeManifest(bytes, "a manifest"));
  return EncodeIndexManifest(DecodeIndexManifest(bytes, "an index manifest"));
}

std::string FirstBlockOf(std::string_view file) {
  ByteReader in(AsBytes(file), "a seed");
  ReadHeader(in);
  if (in.done()) return Choice(0);
  const std::uint64_t records = in.ReadVarint("a count") / 2;
  const ByteSpan stored = AsBytes(ReadSized(in));
  std::vector<std::uint8_t> plain(1 << 17);
  const auto step =
      arrow::util::Codec::Create(arrow::Compression::ZSTD)
          .ValueOrDie()
          ->MakeDecompressor()
          .ValueOrDie()
          ->Decompress(std::ssize(stored), stored.data(), std::ssize(plain), plain.data())
          .ValueOrDie();
  plain.resize(step.bytes_written);
  return Choice(records).append(AsText(plain));
}

std::string FileOfBlock(ManifestKind kind, ByteReader block, std::string_view codec) {
  static const std::array kSchemas = {SchemaOf(EncodeManifestList({})),
                                      SchemaOf(EncodeManifest({})),
                                      SchemaOf(EncodeIndexManifest({}))};
  const std::string sync(kAvroSyncSize, '#');
  std::string file(kAvroMagic);
  AppendVarint(file, 2 * 2);
  for (const std::string_view text :
       {std::string_view("avro.schema"), std::string_view(kSchemas.at(static_cast<int>(kind))),
        std::string_view("avro.codec"), codec}) {
    AppendSized(file, text);
  }
  file += '\0' + sync;
  AppendVarint(file, 2 * Choose(block, 256));
  AppendSized(file, codec == "null" ? AsText(block.rest()) : Compress(codec, block.rest()));
  return file + sync;
}

}  // namespace lakesift::fuzz
