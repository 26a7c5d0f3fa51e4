#include "scalar_index/index_writer.h"

#include <arrow/builder.h>
#include <gmock/gmock.h>

#include <map>
#include <numeric>
#include <random>

#include "scalar_index/key_sorter.h"
#include "scalar_index/test_files.h"

namespace lakesift {
namespace {

using enum ScalarIndexKind;
using Groups = std::vector<std::pair<std::string, Rows>>;

class StringOutput final : public OutputStream {
 public:
  void Write(std::string_view more) override { bytes += more; }
  std::int64_t size() const override { return std::ssize(bytes); }
  void Close() override {}

  std::string bytes;
};

class RecordingWriter final : public ScalarIndexWriter {
 public:
  void Add(std::string_view key, std::span<const LocalId> rows) override {
    Rows& recorded = groups.emplace_back(key, Rows{}).second;
    for (const LocalId row : rows) recorded.push_back(static_cast<std::uint32_t>(row));
  }
  std::string Finish(std::span<const LocalId>) override { return ""; }

  Groups groups;
};

template <typename Builder, typename T>
std::string Sort(TypeKind type, const std::vector<std::optional<T>>& values,
                 ScalarIndexWriter& writer) {
  Builder builder;
  std::vector<LocalId> rows;
  for (const std::optional<T>& value : values) {
    EXPECT_TRUE((value ? builder.Append(*value) : builder.AppendNull()).ok());
    rows.push_back(static_cast<LocalId>(rows.size()));
  }
  KeySorter sorter({type});
  sorter.Add(**builder.Finish(), LocalId{0}, rows);
  Context context;
  return std::move(sorter).Write(writer, context);
}

TEST(KeySorterTest, GroupsStringsInByteOrder) {
  std::mt19937 random(3);
  const std::string prefixes[] = {"", "12345678", "a long prefix that many of them share "};
  std::vector<std::optional<std::string>> values;
  std::map<std::string, Rows> expected;
  for (std::uint32_t row = 0; row < 20'000; ++row) {
    std::string text = prefixes[random() % 3];
    for (auto size = random() % 12; size > 0; --size) text += "\0\0\0a\xFF"[random() % 5];
    values.emplace_back(text);
    expected[text].push_back(row);
  }
  RecordingWriter writer;
  Sort<arrow::StringBuilder>(TypeKind::kString, values, writer);
  EXPECT_TRUE(writer.groups == Groups(expected.begin(), expected.end()));
}

TEST(KeySorterTest, FoldsZerosAndNans) {
  RecordingWriter writer;
  Sort<arrow::DoubleBuilder, double>(TypeKind::kDouble, {NAN, 0.0, -2.5, -0.0, {}, -NAN, -INFINITY},
                                     writer);
  EXPECT_EQ(writer.groups, (Groups{{DoubleKey(-INFINITY), {6}},
                                   {DoubleKey(-2.5), {2}},
                                   {DoubleKey(0.0), {1, 3}},
                                   {DoubleKey(NAN), {0, 5}}}));
}

TEST(IndexWriterTest, WritesTheBytesOfTheFormat) {
  const FileSpec spec{.keys = {{"a", {2}}, {"bcd", {0}}}, .nulls = {1}};
  StringOutput out;
  const auto writer = ScalarIndexWriter::Make(kBTree, 1024, {}, out);
  EXPECT_EQ((Sort<arrow::StringBuilder, std::string>(TypeKind::kString, {"bcd", {}, "a"}, *writer)),
            MetaBytes(spec));
  EXPECT_EQ(out.bytes, BTreeBytes(spec));
}

TEST(IndexWriterTest, FilesReadBackUnderEveryCodec) {
  std::mt19937 random(4);
  std::vector<std::optional<int>> values(150'000);
  Rows below;
  Rows nulls;
  for (std::uint32_t row = 0; row < values.size(); ++row) {
    const auto kind = random() % 20;
    if (kind > 0) values[row] = kind < 9 ? -7 : static_cast<int>(random() % 5000) * 256 - 100'000;
    if (!values[row]) nulls.push_back(row);
    if (values[row] && values[row] < 300) below.push_back(row);
  }
  for (const ScalarIndexKind kind : {kBTree, kBitmap}) {
    for (const BlockCodec codec : {BlockCodec::kNone, BlockCodec::kZstd, BlockCodec::kLz4}) {
      StringOutput out;
      const auto writer = ScalarIndexWriter::Make(kind, 4096, {.codec = codec}, out);
      const std::string meta = Sort<arrow::Int32Builder>(TypeKind::kInt, values, *writer);
      TestIndexes indexes({TypeKind::kInt}, std::ssize(values));
      const ScalarShard shard({indexes.Add(kind, out.bytes, meta, std::ssize(values))});
      EXPECT_TRUE(indexes.Lookup(shard, "x < 300") == below);
      EXPECT_TRUE(indexes.Lookup(shard, "x IS NULL") == nulls);
      shard.Verify(indexes.context);
    }
  }
}

TEST(StoredBlockTest, CompressesOnlyWhenThatPays) {
  for (const BlockCodec codec : {BlockCodec::kZstd, BlockCodec::kLz4}) {
    EXPECT_EQ(EncodeStoredBlock("abc", {.codec = codec}), EncodeStoredBlock("abc", {}));
    const std::string content(10'000, 'x');
    const std::string block = EncodeStoredBlock(content, {.codec = codec});
    EXPECT_LT(block.size(), 200);
    Buffer<std::uint8_t> scratch;
    EXPECT_EQ(AsText(OpenStoredBlock({AsBytes(block), "f"}, scratch).rest()), content);
  }
}

}  // namespace
}  // namespace lakesift
