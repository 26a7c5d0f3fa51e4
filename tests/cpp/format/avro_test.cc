#include "format/avro.h"

#include <arrow/util/compression.h>
#include <gtest/gtest.h>

#include <random>

#include "base/byte_writer.h"
#include "format/manifest.h"
#include "support/test_support.h"

namespace lakesift {
namespace {

using namespace std::string_literals;
using testing::ElementsAre;

std::string Long(std::int64_t value) {
  std::string out;
  AppendVarint(out, value < 0 ? -2 * value - 1 : 2 * value);
  return out;
}

std::string Sized(const std::string& bytes) { return Long(std::ssize(bytes)) + bytes; }

std::string Container(const std::string& schema, const std::string& codec, std::int64_t records,
                      const std::string& block) {
  const std::string sync(16, 's');
  return "Obj\x01"s + Long(2) + Sized("avro.schema") + Sized(schema) + Sized("avro.codec") +
         Sized(codec) + Long(0) + sync + Long(records) + Sized(block) + sync;
}

std::string Compress(arrow::Compression::type kind, const std::string& text) {
  const auto codec = arrow::util::Codec::Create(kind).ValueOrDie();
  std::string out(text.size() + 1000, '\0');
  auto* target = reinterpret_cast<std::uint8_t*>(out.data());
  if (kind != arrow::Compression::BZ2) {
    out.resize(*codec->Compress(std::ssize(text), AsBytes(text).data(), std::ssize(out), target));
    return out;
  }
  const auto stream = *codec->MakeCompressor();
  const std::int64_t size =
      stream->Compress(std::ssize(text), AsBytes(text).data(), std::ssize(out), target)
          ->bytes_written;
  out.resize(size + stream->End(std::ssize(out) - size, target + size)->bytes_written);
  return out;
}

std::vector<std::string> ReadStrings(const std::string& file) {
  std::vector<std::string> values;
  ReadAvro(AsBytes(file), "the-file",
           [&](const AvroDatum& value) { values.push_back(value.Bytes()); });
  return values;
}

void ReadAndIgnore(const std::string& file) {
  ReadAvro(AsBytes(file), "the-file", [](const AvroDatum&) {});
}

TEST(AvroTest, ReadsEveryCodecAndRefusesItsTruncation) {
  const std::string long_text(20'000, 'x');
  const std::string plain = Sized("a") + Sized(long_text);
  std::string snappy = Compress(arrow::Compression::SNAPPY, plain);
  AppendBe(snappy, Crc32(AsBytes(plain)));
  const std::string gzip = Compress(arrow::Compression::GZIP, plain);
  const std::pair<std::string, std::string> blocks[] = {
      {"null", plain},
      {"deflate", gzip.substr(10, gzip.size() - 18)},
      {"snappy", snappy},
      {"bzip2", Compress(arrow::Compression::BZ2, plain)},
      {"zstandard", Compress(arrow::Compression::ZSTD, plain)}};
  for (const auto& [codec, block] : blocks) {
    SCOPED_TRACE(codec);
    EXPECT_THAT(ReadStrings(Container(R"("string")", codec, 2, block)),
                ElementsAre("a", long_text));
    for (const std::size_t size : {std::size_t{0}, std::size_t{3}, block.size() / 2}) {
      EXPECT_THAT([&] { ReadStrings(Container(R"("string")", codec, 2, block.substr(0, size))); },
                  Fails(ErrorKind::kCorrupt, "the-file"));
    }
  }
  EXPECT_THAT([&] { ReadStrings(Container(R"("string")", "xz", 2, plain)); },
              Fails(ErrorKind::kUnsupported, "xz"));
  EXPECT_THAT([&] { ReadStrings("ORC\n"); }, Fails(ErrorKind::kUnsupported, "manifest.format"));
}

TEST(AvroTest, RefusesWhatWouldNeverEnd) {
  const std::int64_t many = std::int64_t{1} << 60;
  const std::string files[] = {
      Container(R"("null")", "null", many, ""),
      Container(R"({"type":"array","items":"null"})", "null", 1, Long(many) + Long(0)),
      Container(R"({"type":"record","name":"r","fields":[{"name":"f","type":"r"}]})", "null", 1,
                ""),
      Container(std::string(100'000, '['), "null", 1, ""),
      Container(R"(["null","long"])", "null", 1, Long(2)),
      Container(R"("string")", "null", 1, Long(-1)),
      Container(R"("string")", "null", 1, Sized("a") + Sized("one too many"))};
  for (const std::string& file : files) {
    EXPECT_THAT([&] { ReadAndIgnore(file); }, Fails(ErrorKind::kCorrupt, "the-file"));
  }
}

TEST(AvroTest, CarriesUnknownFieldsOfEveryType) {
  const std::string schema = R"({"type":"record","name":"r","fields":[
      {"name":"new","type":["null",{"type":"record","name":"x.inner","fields":[
        {"name":"m","type":{"type":"map","values":"double"}},
        {"name":"e","type":{"type":"enum","name":"e","symbols":["A","B"]}},
        {"name":"f","type":{"type":"fixed","name":"f","size":2}},
        {"name":"tail","type":{"type":"array","items":"long"}}]}]},
      {"name":"known","type":"int"},
      {"name":"again","type":"inner"}]})";
  // The array is in the form that gives its size in bytes.
  const std::string inner = Long(1) + Sized("k") + "12345678" + Long(0) + Long(1) + "ab" +
                            Long(-2) + Long(2) + Long(5) + Long(-6) + Long(0);
  const std::string file =
      Container(schema, "null", 2, Long(1) + inner + Long(7) + inner + Long(0) + Long(8) + inner);

  std::vector<std::pair<std::int64_t, UnknownFields>> records;
  UnknownColumns columns;
  ReadAvro(AsBytes(file), "in", [&](const AvroDatum& record) {
    const std::int64_t known = record["known"].Long();
    columns.Add(records.emplace_back(known, record.Unread()).second);
  });
  AvroWriter out;
  for (const auto& [known, unknown] : records) {
    out.Long(known);
    columns.Write(out, unknown);
    out.EndRecord();
  }
  const std::string copy =
      out.Finish(R"({"type":"record","name":"r","fields":[{"name":"known","type":"int"})" +
                 columns.SchemaJson() + "]}");

  ReadAvro(AsBytes(copy), "out", [&](const AvroDatum& record) {
    EXPECT_EQ(record["new"].is_null(), record["known"].Long() == 8);
    EXPECT_THAT(record["again"]["tail"].Each(&AvroDatum::Long), ElementsAre(5, -6));
    records.pop_back();
  });
  EXPECT_TRUE(records.empty());
}

TEST(AvroTest, NoticesAnyDamageToTheBlocksOfItsOwnFiles) {
  AvroWriter out;
  for (int i = 0; i < 3; ++i) {
    out.Bytes(std::string(70'000, static_cast<char>('a' + i)));
    out.EndRecord();
  }
  const std::string file = out.Finish(R"("string")");
  EXPECT_EQ(ReadStrings(file).size(), 3);
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_THAT([&] { ReadStrings(file.substr(0, size)); }, Fails(ErrorKind::kCorrupt, "the-file"));
  }
}

TEST(ManifestTest, GarbledFilesFailCleanly) {
  ManifestEntry entry;
  entry.file.file_name = "data-0.parquet";
  entry.file.write_cols = {"a", "b"};
  std::string file = EncodeManifest({&entry, 1});
  file[file.find("crc32")] = 'x';  // As if another writer had made it.
  ASSERT_EQ(DecodeManifest(AsBytes(file), "the-file").at(0).Identity(), entry.Identity());
  std::mt19937 random(1);
  int refused = 0;
  for (int round = 0; round < 3000; ++round) {
    std::string garbled = file;
    garbled[random() % file.size()] = static_cast<char>(random());
    try {
      DecodeManifest(AsBytes(garbled), "the-file");
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("the-file"));
      ++refused;
    }
  }
  EXPECT_GT(refused, 2000);
}

TEST(ManifestTest, RefusesNamesThatLeaveTheFolder) {
  for (const char* name : {"../other", "/etc/x", "..", ""}) {
    ManifestEntry entry;
    entry.file.file_name = name;
    const std::string file = EncodeManifest({&entry, 1});
    EXPECT_THAT([&] { DecodeManifest(AsBytes(file), "m"); },
                Fails(ErrorKind::kCorrupt, "_FILE_NAME"));
  }
}

TEST(ManifestTest, IndexSourceHasTwoVersions) {
  const std::string first = "DEIX\0\0\0\1\0\0\0\0\0\0\1\2"s;
  EXPECT_EQ(EncodeIndexSource(258), first);
  EXPECT_EQ(DecodeIndexSource(first).value_or(IndexSource()).snapshot_id, 258);
  const std::string second = "DEIX\0\0\0\2\0\0\0\0\0\0\1\2\0\0\0\0\0\0\0\7"s;
  EXPECT_EQ(DecodeIndexSource(second).value_or(IndexSource()).schema_id, 7);
  EXPECT_FALSE(DecodeIndexSource("DEIX\0\0\0\3\0\0\0\0\0\0\1\2"s));
  EXPECT_FALSE(DecodeIndexSource("DEIX"));
}

}  // namespace
}  // namespace lakesift
