// Input: a column | the manifest's count of rows | a table's ORC file.
#include "base/byte_writer.h"
#include "format/orc/column.h"
#include "harness.h"
#include "memory_files.h"
#include "samples.h"
#include "support/sample_orc.h"

namespace lakesift::fuzz {
namespace {

void Use(ByteReader input) {
  const Field& field = SampleSchema().fields[Choose(input, SampleSchema().fields.size())];
  const std::int64_t row_count = input.ReadLe<std::uint16_t>("a count");
  Context context;
  const OrcColumn column({PutFile("data", AsText(input.rest())), row_count, field}, context);
  ReadAllRows(column, field, row_count, context);
}

std::vector<std::string> Seeds() {
  using arrow::Compression;
  constexpr std::uint16_t kRows = 8;
  constexpr std::array kCodecs = {Compression::ZSTD, Compression::GZIP, Compression::SNAPPY,
                                  Compression::LZ4};
  std::vector<std::string> seeds;
  for (const Field& field : SampleSchema().fields) {
    const auto batch = sample::BatchOf({field}, {SampleRows()->column(field.id)->Slice(0, kRows)});
    const sample::OrcOptions layouts[] = {
        {.row_index_stride = kRows / 2},
        {.row_index_stride = kRows / 2, .dictionary_key_size_threshold = 1},
        {.batch_size = kRows / 2, .file_version = {0, 11}, .stripe_size = 1},
        {.compression = kCodecs[field.id % kCodecs.size()], .row_index_stride = kRows / 2}};
    for (const sample::OrcOptions& options : layouts) {
      AppendLe(seeds.emplace_back(Choice(field.id)), kRows);
      seeds.back() += sample::WriteOrc(batch, options);
    }
  }
  return seeds;
}

}  // namespace

const Target kOrc{"orc", 4096, Use, Seeds};

}  // namespace lakesift::fuzz
