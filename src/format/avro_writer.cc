#include <arrow/util/compression.h>

#include <algorithm>

#include "base/byte_writer.h"
#include "format/avro.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

// Before compression; about where Java's writer closes a block.
constexpr std::size_t kBlockBytes = std::size_t{64} << 10;

void AppendLong(std::string& out, std::int64_t value) {
  AppendVarint(out,
               (static_cast<std::uint64_t>(value) << 1) ^ static_cast<std::uint64_t>(value >> 63));
}

void AppendSized(std::string& out, std::string_view bytes) {
  AppendLong(out, std::ssize(bytes));
  out += bytes;
}

std::string CompressZstd(std::string_view text) {
  constexpr std::string_view kSubject = "compressing a manifest";
  const auto codec =
      ValueOrThrow(arrow::util::Codec::Create(arrow::Compression::ZSTD), ErrorKind::kIo, kSubject);
  const ByteSpan plain = AsBytes(text);
  std::string out(codec->MaxCompressedLen(std::ssize(plain), plain.data()), '\0');
  out.resize(ValueOrThrow(codec->Compress(std::ssize(plain), plain.data(), std::ssize(out),
                                          reinterpret_cast<std::uint8_t*>(out.data())),
                          ErrorKind::kIo, kSubject));
  return out;
}

}  // namespace

void AvroWriter::Long(std::int64_t value) { AppendLong(block_, value); }

void AvroWriter::Bytes(std::string_view value) { AppendSized(block_, value); }

void AvroWriter::EndRecord() {
  ++block_records_;
  if (block_.size() >= kBlockBytes) CloseBlock();
}

void AvroWriter::CloseBlock() {
  AppendLong(body_, block_records_);
  AppendSized(body_, CompressZstd(block_));
  body_ += sync_;
  block_.clear();
  block_records_ = 0;
}

std::string AvroWriter::Finish(std::string_view schema_json) {
  if (block_records_ > 0) CloseBlock();
  constexpr std::string_view kCodec = "zstandard";
  const std::string checksum = AvroChecksum(schema_json, kCodec, body_);
  const std::pair<std::string_view, std::string_view> header[] = {
      {"avro.schema", schema_json}, {"avro.codec", kCodec}, {kAvroChecksumKey, checksum}};

  std::string file(kAvroMagic);
  AppendLong(file, std::ssize(header));
  for (const auto& [key, value] : header) {
    AppendSized(file, key);
    AppendSized(file, value);
  }
  AppendLong(file, 0);
  return file + sync_ + body_;
}

void UnknownColumns::Add(const UnknownFields& fields) {
  for (const UnknownField& field : fields) {
    const auto column = std::ranges::find(columns_, field.name, &UnknownField::name);
    if (column == columns_.end()) {
      columns_.push_back(field);
    } else if (column->type != field.type) {
      throw Unsupported("the table's manifests have a field {} of two types, {} and {}", field.name,
                        column->type, field.type);
    }
  }
}

std::string UnknownColumns::SchemaJson() const {
  std::string json;
  for (const UnknownField& column : columns_) {
    json += fmt::format(R"(,{{"name":"{}","type":["null",{}],"default":null}})", column.name,
                        column.type);
  }
  return json;
}

void UnknownColumns::Write(AvroWriter& out, const UnknownFields& fields) const {
  for (const UnknownField& column : columns_) {
    const auto field = std::ranges::find(fields, column.name, &UnknownField::name);
    out.Long(field == fields.end() ? 0 : 1);
    if (field != fields.end()) out.Encoded(field->value);
  }
}

}  // namespace lakesift
