// Input: a column | the range's size and the count of its rows | the size of the manifest's key
// summary | that summary | a BTree or bitmap file. For a column of lists it is a multivalue index.
#include <arrow/record_batch.h>

#include <numeric>

#include "base/byte_writer.h"
#include "harness.h"
#include "memory_files.h"
#include "samples.h"
#include "scalar_index/key_sorter.h"
#include "scalar_index/scalar_shard.h"
#include "scalar_index/test_files.h"
#include "types/arrow_types.h"

namespace lakesift::fuzz {
namespace {

// So that the range crosses a boundary of Roaring's buckets.
constexpr RowId kFirstRow{UINT32_MAX - 5};
constexpr int kIntColumn = 3;
constexpr int kFloatListColumn = 21;

std::vector<ColumnTest> MakeTests(const Field& field) {
  std::vector<std::string> conditions = {"array_contains(c21, 1)",
                                         "array_has_any(c21, [-1, 0, 2, 2.5])"};
  if (field.type.is_scalar()) {
    conditions = {field.name + " IS NULL"};
    const std::string value =
        ToSqlLiteral(ValueAt(*SampleRows()->column(field.id), 1, field.type), field.type);
    for (const char* comparison : {"=", "<>", ">", "<="}) {
      conditions.push_back(fmt::format("{} {} {}", field.name, comparison, value));
    }
  }
  if (field.type.kind == TypeKind::kString) conditions.push_back(field.name + " LIKE '%1_'");
  std::vector<ColumnTest> tests;
  for (const std::string& sql : conditions) {
    if (const auto test = ParsePredicate(sql, {}, SampleSchema()).test) tests.push_back(*test);
  }
  return tests;
}

template <ScalarIndexKind kKind>
void Use(ByteReader input) {
  const Field& field = SampleSchema().fields[Choose(input, kFloatListColumn + 1)];
  const RowRange rows{kFirstRow, kFirstRow + 1 + input.ReadLe<std::uint32_t>("a size") % (1 << 20)};
  const auto row_count = input.ReadLe<std::uint16_t>("a count");
  const std::string_view meta = AsText(input.ReadBytes(Choose(input, 256), "a summary"));
  const bool has_lists = kKind == ScalarIndexKind::kBitmap && !field.type.is_scalar();
  const ScalarShard shard({ScalarIndexFile::Describe(
      PutFile("index", AsText(input.rest())), has_lists ? ScalarIndexKind::kMultivalue : kKind,
      field.type, rows, row_count, meta)});

  static std::map<int, std::vector<ColumnTest>> tests;
  if (!tests.contains(field.id)) tests[field.id] = MustSucceed([&] { return MakeTests(field); });
  Context context;
  for (const ColumnTest& test : tests[field.id]) {
    if (!shard.CanAnswer(test)) continue;
    const WorkEstimate work = shard.Estimate(test);
    LAKESIFT_CHECK(work.run >= 0 && work.load >= 0);
    const std::optional<RowSet> found = shard.Lookup(test, context);
    LAKESIFT_CHECK(!found || found->CountIn(rows) == found->size());
  }
  shard.Verify(context);
}

std::string Seed(int column, int rows, const std::string& meta, const std::string& file) {
  std::string seed = Choice(column);
  AppendLe<std::uint32_t>(seed, rows - 1);
  AppendLe<std::uint16_t>(seed, rows);
  return seed + Choice(meta.size()) + meta + file;
}

std::string WrittenSeed(ScalarIndexKind kind, const Field& field) {
  std::vector<LocalId> rows;
  for (std::uint32_t row = 0; row < 10; ++row) rows.push_back(LocalId{row});
  KeySorter sorter(field.type);
  sorter.Add(*SampleRows()->column(field.id), LocalId{0}, rows);
  const Location file = Locate(PutFile("seed", "").path());
  const auto out = file.file_system->Create(file.path);
  Context context;
  const std::string meta =
      std::move(sorter).Write(*ScalarIndexWriter::Make(kind, 48, {}, *out), context);
  out->Close();
  return Seed(field.id, static_cast<int>(rows.size()), meta, GetFile(file.path));
}

template <ScalarIndexKind kKind>
std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const Field& field : SampleSchema().fields) {
    const bool has_nanos = field.type.precision > 6 && field.type.kind != TypeKind::kDecimal;
    if (KeyCodec::For(field.type) && !has_nanos) seeds.push_back(WrittenSeed(kKind, field));
  }
  // What only other writers make.
  Rows many(100);
  std::iota(many.begin(), many.end(), 5);
  FileSpec spec{
      .keys = {{IntKey(-1), {0}}, {IntKey(0), {1, 3}}, {IntKey(1), {4}}, {IntKey(256), many}},
      .nulls = {2},
      .version = kKind == ScalarIndexKind::kBTree ? 2U : 1U,
      .byte_order = true};
  const auto bytes = [&] {
    return kKind == ScalarIndexKind::kBTree ? BTreeBytes(spec) : BitmapBytes(spec);
  };
  for (; spec.codec < 3; ++spec.codec)
    seeds.push_back(Seed(kIntColumn, 105, MetaBytes(spec), bytes()));
  if (kKind == ScalarIndexKind::kBitmap) {
    const auto key = [](float value) { return IntKey(std::bit_cast<std::int32_t>(value)); };
    spec = {.keys = {{key(1), {0, 1}}, {key(2), {1, 2}}}};
    seeds.push_back(Seed(kFloatListColumn, 3, MetaBytes(spec), bytes()));
    seeds.push_back(
        WrittenSeed(ScalarIndexKind::kMultivalue, SampleSchema().fields[kFloatListColumn]));
  }
  return seeds;
}

}  // namespace

const Target kBTree{"btree", 2048, Use<ScalarIndexKind::kBTree>, Seeds<ScalarIndexKind::kBTree>};
const Target kBitmap{"bitmap", 2048, Use<ScalarIndexKind::kBitmap>,
                     Seeds<ScalarIndexKind::kBitmap>};

}  // namespace lakesift::fuzz
