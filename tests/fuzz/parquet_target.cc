// Input: a column | the manifest's count of rows | a table's data file.
#include "base/byte_writer.h"
#include "format/parquet/column.h"
#include "harness.h"
#include "memory_files.h"
#include "samples.h"

namespace lakesift::fuzz {
namespace {

void Use(ByteReader input) {
  const Field& field = SampleSchema().fields[Choose(input, SampleSchema().fields.size())];
  const std::int64_t row_count = input.ReadLe<std::uint16_t>("a count");
  Context context;
  const ParquetColumn column(PutFile("data", AsText(input.rest())), field, row_count, context);
  ReadAllRows(column, field, row_count, context);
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
