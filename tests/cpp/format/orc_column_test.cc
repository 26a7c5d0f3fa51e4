#include <arrow/json/from_string.h>
#include <gtest/gtest.h>

#include "format/orc/column.h"
#include "format/orc/protobuf.h"
#include "format/orc/runs.h"
#include "support/sample_orc.h"
#include "support/test_support.h"

namespace lakesift::sample {
namespace {

using enum TypeKind;
using arrow::Compression;

class OrcColumnTest : public testing::Test {
 protected:
  OrcColumn Open(const File& file, const Field& field, std::int64_t rows,
                 std::span<const Field> siblings = {}, std::vector<const Field*> parents = {}) {
    return {{file, rows, field, siblings, parents}, context_};
  }

  // Reads the column in chunks, in pieces, and in some single rows.
  void ExpectValues(const OrcColumn& column, const std::shared_ptr<arrow::Array>& expected) {
    SCOPED_TRACE(expected->type()->ToString());
    const auto expect = [&](FileRange rows) {
      ASSERT_EQ(Difference(*column.Read(rows, context_),
                           *expected->Slice(rows.begin, rows.end - rows.begin)),
                "");
    };
    for (const auto tile_at : {&OrcColumn::ChunkAt, &OrcColumn::PieceAt}) {
      for (FileRange rows; rows.end < expected->length();)
        expect(rows = (column.*tile_at)(rows.end));
    }
    for (std::int64_t row = 0; row < expected->length(); row += 1 + expected->length() / 11)
      expect({row, row + 1});
  }

  File Save(std::string_view content) { return dir_.Write("x.orc", content); }
  File Write(const Field& field, const std::shared_ptr<arrow::Array>& array) {
    return Save(WriteOrc(BatchOf({field}, {array}), options_));
  }

  TempDir dir_;
  Context context_;
  OrcOptions options_;
};

TEST_F(OrcColumnTest, ReadsEveryTypeHoweverArrowWritesIt) {
  const std::vector<Field> fields = AllTypes();
  const auto batch = RandomBatch(fields, 1500);
  const Compression::type codecs[] = {Compression::ZSTD, Compression::UNCOMPRESSED,
                                      Compression::SNAPPY, Compression::GZIP, Compression::LZ4};
  for (int variant = 0; variant < 10; ++variant) {
    SCOPED_TRACE(variant);
    options_ = {.batch_size = 100, .compression = codecs[variant % 5]};
    options_.row_index_stride = variant == 9 ? 0 : 211;
    if ((variant & 1) != 0) options_.dictionary_key_size_threshold = 1;
    if ((variant & 2) != 0) options_.file_version = {0, 11};
    if ((variant & 4) != 0) options_.stripe_size = 1;
    const File file = Save(WriteOrc(batch, options_));
    for (const Field& field : fields)
      ExpectValues(Open(file, field, 1500), batch->column(field.id));
  }
}

TEST_F(OrcColumnTest, SeeksAcrossBlocks) {
  const std::vector<Field> fields = {{0, "a", {kBigInt}},
                                     {1, "b", ListOf({kString})},
                                     {2, "c", {kTimestamp, true, 6}},
                                     {3, "d", {kDecimal, true, 38, 1}}};
  const auto batch = RandomBatch(fields, 50'000);
  for (const auto codec : {Compression::ZSTD, Compression::SNAPPY, Compression::UNCOMPRESSED}) {
    const File file = Save(WriteOrc(batch, {.compression = codec, .row_index_stride = 3000}));
    for (const Field& field : fields) {
      const OrcColumn column = Open(file, field, batch->num_rows());
      EXPECT_EQ(column.PieceAt(7000), (FileRange{6000, 9000}));
      ExpectValues(column, batch->column(field.id));
    }
  }
}

TEST_F(OrcColumnTest, ALargeRowGroupIsCutUpAndOneRowReadsLittle) {
  const Field field{0, "v", ListOf({kFloat})};
  const auto vectors = RandomVectors(12'000, 256);
  for (const auto codec : {Compression::ZSTD, Compression::UNCOMPRESSED}) {
    options_.compression = codec;
    const OrcColumn column = Open(Write(field, vectors), field, vectors->length());
    EXPECT_NEAR(column.bytes_per_row(), 1028, 1);
    EXPECT_LE(column.ChunkAt(0).end, 4096);
    const std::int64_t before = context_.counters.bytes_read.value();
    column.Read(column.PieceAt(9000), context_);
    EXPECT_LT(context_.counters.bytes_read.value() - before, 500'000);
    ExpectValues(column, vectors);
  }
}

TEST_F(OrcColumnTest, TimestampsKeepTheirWholeRange) {
  const Field micros{0, "t", {kTimestamp, true, 6}};
  const auto values = Ok(arrow::json::ArrayFromJSONString(
      ToArrowType(micros.type), R"(["0001-01-01", "1969-12-31 23:59:58.000001", null,
          "1969-12-31 23:59:58.5", "9999-12-31 23:59:59.999999"])"));
  const File file = Write(micros, values);
  ExpectValues(Open(file, micros, 5), values);
  const OrcColumn nanos = Open(file, {0, "t", {kTimestamp, true, 9}}, 5);
  EXPECT_EQ(nanos.Read({1, 4}, context_)->length(), 3);
  EXPECT_THAT([&] { nanos.Read({1, 5}, context_); },
              Fails(ErrorKind::kUnsupported, "outside the years 1678 to 2261"));
}

TEST_F(OrcColumnTest, AMultisetIsAMapToItsCounts) {
  const Field field{0, "m", {.kind = kMultiset, .children = {{0, "element", {kString}}}}};
  const auto values = Ok(arrow::json::ArrayFromJSONString(ToArrowType(field.type),
                                                          R"([[["a", 2], ["b", 1]], null, []])"));
  ExpectValues(Open(Write(field, values), field, 3), values);
}

TEST_F(OrcColumnTest, FindsFieldsByName) {
  const Field x{1, "x", {kInt}};
  const Field y{2, "y", {kString}};
  const Field row{0, "r", RowOf({x, y})};
  const auto from_json = [](const Field& field, std::string_view json) {
    return Ok(arrow::json::ArrayFromJSONString(ToArrowType(field.type), json));
  };
  const File file = Write(row, from_json(row, R"([[1, "a"], null, [null, "c"]])"));
  ExpectValues(Open(file, y, 3, {}, {&row}), from_json(y, R"(["a", null, "c"])"));

  const Field z{3, "z", {kDate}};
  const Field wider{0, "r", RowOf({z, y, x})};
  ExpectValues(Open(file, wider, 3),
               from_json(wider, R"([[null, "a", 1], null, [null, "c", null]])"));
  EXPECT_TRUE(Open(file, z, 3, {}, {&wider}).is_absent());
  EXPECT_TRUE(Open(file, z, 3, {&row, 1}).is_absent());
  EXPECT_THAT([&] { Open(file, z, 3); }, Fails(ErrorKind::kCorrupt, "has no field \"z\""));
  EXPECT_THAT([&] { Open(file, {0, "r", {kInt}}, 3); },
              Fails(ErrorKind::kCorrupt, "x.orc: column \"r\" is not stored as INT"));
  EXPECT_THAT([&] { Open(file, row, 4); }, Fails(ErrorKind::kCorrupt, "its manifest says 4"));
}

// ORC has no checksums, so a changed value may also be read as another valid one.
TEST_F(OrcColumnTest, DamageIsAnErrorThatNamesTheFile) {
  const Field field{0, "x",
                    RowOf({{1, "m", MapOf({kString, false}, ListOf({kFloat}))},
                           {2, "d", {kDecimal, true, 38, 1}},
                           {3, "t", {kTimestamp, true, 6}}})};
  const auto batch = RandomBatch({field}, 6);
  const auto is_refused = [&](const std::string& content) {
    try {
      const OrcColumn column = Open(Save(content), field, 6);
      for (FileRange rows; rows.end < 6;)
        Ok(column.Read(rows = column.PieceAt(rows.end), context_)->ValidateFull());
      return false;
    } catch (const Error& error) {
      EXPECT_NE(error.kind(), ErrorKind::kInternal) << error.what();
      EXPECT_THAT(error.what(), testing::HasSubstr("x.orc"));
      return true;
    }
  };
  for (const auto codec : {Compression::UNCOMPRESSED, Compression::ZSTD}) {
    options_ = {.compression = codec, .row_index_stride = 4};
    options_.dictionary_key_size_threshold = codec == Compression::ZSTD ? 1 : 0;
    const std::string whole = WriteOrc(batch, options_);
    ASSERT_FALSE(is_refused(whole));
    for (std::size_t i = 0; i < whole.size(); ++i) {
      if (i % 8 == 0) {
        EXPECT_TRUE(is_refused(whole.substr(0, i))) << i;
      }
      for (const int mask : {1 << i % 8, 0xFF}) {
        std::string changed = whole;
        changed[i] = static_cast<char>(changed[i] ^ mask);
        is_refused(changed);
      }
    }
  }
}

// An uncompressed file of one row, whose one column is an ARRAY<FLOAT>.
struct Handmade {
  std::int64_t list_length = 1;
  std::optional<std::uint64_t> stream_bytes;
  std::optional<std::uint64_t> stripe_bytes;
  std::optional<std::uint64_t> footer_bytes;
  std::uint64_t rows = 1;
  std::uint64_t element_column = 2;
  std::uint64_t codec = 0;
  std::uint64_t block_bytes = 1024;

  std::string Bytes() const {
    using Proto = ProtoWriter;
    std::string streams;
    AppendIntegerRuns({&list_length, 1}, {}, streams);
    Proto stripe_footer;
    stripe_footer.Add(1, Proto().Add(1, 2).Add(2, 1).Add(3, streams.size()).message());
    stripe_footer.Add(1, Proto().Add(1, 1).Add(2, 2).Add(3, stream_bytes.value_or(4)).message());
    stripe_footer.Add(2, "").Add(2, "").Add(2, "");
    AppendLe(streams, 2.5F);
    Proto stripe;
    stripe.Add(1, 3).Add(3, stripe_bytes.value_or(streams.size()));
    stripe.Add(4, stripe_footer.message().size()).Add(5, rows);
    Proto footer;
    footer.Add(3, stripe.message()).Add(6, rows);
    footer.Add(4, Proto().Add(1, 12).Add(2, 1).Add(3, "v").message());
    footer.Add(4, Proto().Add(1, 10).Add(2, element_column).message());
    footer.Add(4, Proto().Add(1, 5).message());
    Proto postscript;
    postscript.Add(1, footer_bytes.value_or(footer.message().size()));
    postscript.Add(2, codec).Add(3, block_bytes).Add(8000, "ORC");
    return "ORC" + streams + stripe_footer.message() + footer.message() + postscript.message() +
           static_cast<char>(postscript.message().size());
  }
};

TEST_F(OrcColumnTest, HugeClaimsAreRefused) {
  const Field field{0, "v", ListOf({kFloat})};
  const auto read = [&](const Handmade& file) {
    return Open(Save(file.Bytes()), field, 1).Read({0, 1}, context_);
  };
  const auto expected = Ok(arrow::json::ArrayFromJSONString(ToArrowType(field.type), "[[2.5]]"));
  EXPECT_EQ(Difference(*read({}), *expected), "");
  constexpr std::int64_t kHuge = std::int64_t{1} << 60;
  const std::pair<Handmade, const char*> cases[] = {
      {{.list_length = kHuge}, "claims over"},
      {{.list_length = -1}, "claims over"},
      {{.list_length = 2'000'000'000}, "stream ends early"},
      {{.stream_bytes = kHuge}, "does not fit its stripe"},
      {{.stripe_bytes = -1}, "part of an ORC stripe"},
      {{.footer_bytes = kHuge}, "footer's size"},
      {{.rows = kHuge}, "count of rows"},
      {{.element_column = 1}, "not a tree"},
      {{.element_column = kHuge}, "not a tree"},
      {{.block_bytes = kHuge}, "block size"}};
  for (const auto& damage : cases)
    EXPECT_THAT([&] { read(damage.first); }, Fails(ErrorKind::kCorrupt, damage.second));
  EXPECT_THAT([&] { read({.codec = 3}); },
              Fails(ErrorKind::kUnsupported, "x.orc is compressed with LZO"));
}

// Lengths of these shapes make the writer choose each kind of run.
TEST_F(OrcColumnTest, ReadsLengthsInEveryKindOfRun) {
  const std::function<int(int)> shapes[] = {
      [](int) { return 5; },
      [](int i) { return i / 4 % 3; },
      [](int i) { return i; },
      [](int i) { return (1000 - i) * (1000 - i) / 400; },
      [](int i) { return i * 7919 % 13; },
      [](int i) { return i % 300 == 7 ? 70'000 : 2 + i * 7919 % 13; }};
  const Field field{0, "s", {kString}};
  options_.row_index_stride = 700;
  for (const auto& length : shapes) {
    std::vector<std::string> strings;
    for (int i = 0; i < 1000; ++i) strings.emplace_back(length(i), 'a' + i % 26);
    const auto values = Values<arrow::StringBuilder>(strings);
    ExpectValues(Open(Write(field, values), field, 1000), values);
  }
}

}  // namespace
}  // namespace lakesift::sample
