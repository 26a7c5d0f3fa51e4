// Input: a column | the manifest's count of rows | a table's data file.
#include <arrow/array.h>

#include "base/byte_writer.h"
#include "format/parquet/column.h"
#include "harness.h"
#include "memory_files.h"
#include "samples.h"
#include "types/arrow_types.h"

namespace lakesift::fuzz {
namespace {

void Use(ByteReader input) {
  const Field& field = SampleSchema().fields[Choose(input, SampleSchema().fields.size())];
  const std::int64_t row_count = input.ReadLe<std::uint16_t>("a count");
  Context context;
  const ParquetColumn column(PutFile("data", AsText(input.rest())), field, row_count, context);
  const auto read = [&](FileRange rows) {
    const auto array = column.Read(rows, context);
    LAKESIFT_CHECK(array->length() == rows.end - rows.begin);
    LAKESIFT_CHECK(array->type()->Equals(ToArrowType(field.type)) && array->ValidateFull().ok());
  };
  for (std::int64_t row = 0; row < row_count; row = column.ChunkAt(row).end) {
    const FileRange chunk = column.ChunkAt(row);
    read({chunk.end - 1, chunk.end});
    read(column.PieceAt(row));
    read(chunk);
  }
}

std::vector<std::string> Seeds() {
  constexpr std::uint16_t kRows = 8;
  std::vector<std::string> seeds;
  for (const Field& field : SampleSchema().fields) {
    for (const std::string& file : ParquetFilesOf(field, kRows)) {
      AppendLe(seeds.emplace_back(Choice(field.id)), kRows);
      seeds.back() += file;
    }
  }
  return seeds;
}

}  // namespace

const Target kParquet{"parquet", 4096, Use, Seeds};

}  // namespace lakesift::fuzz
