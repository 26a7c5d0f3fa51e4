// Input: the data file's first row and row count | the manifest's offset, length and cardinality |
// an index file.
#include "base/byte_writer.h"
#include "format/deletion_vector.h"
#include "harness.h"
#include "memory_files.h"

namespace lakesift::fuzz {
namespace {

// As manifests allow.
constexpr std::int64_t kMostRows = std::int64_t{1} << 36;

void CheckSet(const RowSet& deleted, RowRange rows) {
  const RowRange bounds = deleted.Bounds();
  LAKESIFT_CHECK(deleted.empty() || bounds.Intersect(rows) == bounds);
  RowSet rebuilt;
  for (const RowRange run : deleted.Ranges()) rebuilt.Add(run);
  LAKESIFT_CHECK(rebuilt == deleted && rebuilt.size() == deleted.CountIn(rows));

  const RowRange window{bounds.begin, bounds.begin + 1000};
  std::vector<std::uint64_t> bits(WordsFor(window.size()));
  deleted.CopyBits(window, bits);
  RowSet from_bits;
  from_bits.AddBits(window, bits);
  LAKESIFT_CHECK(from_bits.Ids(window) == deleted.Ids(window));
  LAKESIFT_CHECK((RowSet(window) - deleted).size() == window.size() - from_bits.size());
}

void Use(ByteReader input) {
  const RowId first{input.ReadLe<std::uint32_t>("the first row")};
  const RowRange rows{first, first + (input.ReadLe<std::int64_t>("the rows") & (kMostRows - 1))};
  DeletionVectorMeta meta{.offset = input.ReadLe<std::int32_t>("the offset"),
                          .length = input.ReadLe<std::int32_t>("the length")};
  if (const auto count = input.ReadLe<std::uint32_t>("the cardinality")) meta.cardinality = count;
  Context context;
  const RowSet deleted =
      ReadDeletionVector(PutFile("index", AsText(input.rest())).Open(context), meta, rows);
  MustSucceed([&] {
    CheckSet(deleted, rows);
    std::string file;
    AppendDeletionVector(file, deleted, rows, /*bitmap64=*/true, meta);
    LAKESIFT_CHECK(ReadDeletionVector(PutFile("index", file).Open(context), meta, rows) == deleted);
  });
}

std::vector<std::string> Seeds() {
  const RowId first{UINT32_MAX - 100};
  std::vector<std::string> seeds;
  // `count` runs of `length` rows, `step` apart.
  const auto add = [&](std::int64_t count, std::int64_t length, std::int64_t step, bool bitmap64) {
    const RowRange rows{first, first + count * step};
    RowSet deleted;
    for (RowId row = first; row < rows.end; row = row + step) deleted.Add({row, row + length});
    std::string file;
    DeletionVectorMeta meta;
    AppendDeletionVector(file, deleted, rows, bitmap64, meta);
    std::string& seed = seeds.emplace_back();
    AppendLe<std::uint32_t>(seed, first.value);
    AppendLe(seed, rows.size());
    for (const std::int64_t field : {meta.offset, meta.length, bitmap64 ? deleted.size() : 0}) {
      AppendLe<std::int32_t>(seed, field);
    }
    seed += file;
  };
  for (const bool bitmap64 : {false, true}) {
    add(5, 1, 30'000, bitmap64);
    add(5, 100, 70'000, bitmap64);
  }
  add(5000, 1, 2, /*bitmap64=*/false);
  add(3, 10, std::int64_t{1} << 32, /*bitmap64=*/true);
  return seeds;
}

}  // namespace

const Target kDeletionVector{"deletion_vector", 9000, Use, Seeds};

}  // namespace lakesift::fuzz
