// Input: how partitions are spelt | a count of columns | which ones | a row of their values.
#include <arrow/record_batch.h>

#include "format/binary_row.h"
#include "format/partition.h"
#include "harness.h"
#include "samples.h"
#include "types/arrow_types.h"

namespace lakesift::fuzz {
namespace {

std::size_t ScalarColumns() {
  return std::ranges::count_if(SampleSchema().fields,
                               [](const Field& field) { return field.type.is_scalar(); });
}

void Use(ByteReader input) {
  Schema schema;
  schema.options["partition.legacy-name"] = Choose(input, 2) == 0 ? "false" : "true";
  for (std::size_t left = Choose(input, 128); left > 0; --left) {
    schema.fields.push_back(SampleSchema().fields[Choose(input, ScalarColumns())]);
    schema.partition_keys.push_back(schema.fields.back().name);
  }
  const std::vector<Value> values = DecodePartition(schema, AsText(input.rest()), "a manifest");
  MustSucceed([&] {
    const std::vector<Value> again = DecodePartition(schema, EncodePartition(schema, values), "");
    for (std::size_t i = 0; i < values.size(); ++i) {
      LAKESIFT_CHECK(Compare(values[i], again[i]) == 0);
      LAKESIFT_CHECK(!ToSqlLiteral(values[i], schema.fields[i].type).empty());
    }
    for (const std::string& folder : BucketFolderSpellings(schema, values, 0)) {
      LAKESIFT_CHECK(!folder.starts_with('/') && ("/" + folder).find("/../") == std::string::npos);
    }
  });
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (std::size_t column = 0; column < ScalarColumns(); ++column) {
    const DataType& type = SampleSchema().fields[column].type;
    const auto value = [&](int row) { return ValueAt(*SampleRows()->column(column), row, type); };
    const Value last = type.kind == TypeKind::kString ? Value("longer than a slot") : value(1);
    seeds.push_back(Choice(column % 2) + Choice(2) + Choice(column) + Choice(column) +
                    EncodeBinaryRow({{value(0), last}}, {{type, type}}));
  }
  return seeds;
}

}  // namespace

const Target kBinaryRow{"binary_row", 1024, Use, Seeds};

}  // namespace lakesift::fuzz
