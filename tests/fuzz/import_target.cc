// Input: a file's extension | what it is read as | its content.
#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <array>

#include "base/byte_writer.h"
#include "harness.h"
#include "ingest/import.h"
#include "ingest/queries.h"
#include "memory_files.h"
#include "samples.h"
#include "types/arrow_types.h"

namespace lakesift::fuzz {
namespace {

using namespace std::string_literals;  // NOLINT(google-build-using-namespace)

constexpr std::array<std::string_view, 8> kExtensions = {"csv", "tsv", "jsonl", "json",
                                                         "txt", "npy", "fvecs", "arrow"};
enum Purpose : std::uint8_t { kNewTable, kEuropeanTable, kAppend, kQueries, kOneVector, kPurposes };

void Use(ByteReader input) {
  const std::string name = fmt::format("rows.{}", kExtensions[Choose(input, kExtensions.size())]);
  const std::size_t purpose = Choose(input, kPurposes);
  if (purpose == kOneVector) return LAKESIFT_CHECK(!ParseVector(AsText(input.rest())).empty());
  const std::string path = PutFile(name, AsText(input.rest())).path();
  Context context;
  if (purpose == kQueries) {
    const QueryVectors queries = ReadQueries(path, "v", context);
    return LAKESIFT_CHECK(!queries.values.empty() &&
                          queries.values.size() % queries.dimension == 0);
  }
  ImportOptions options;
  if (purpose == kAppend) options.table = &SampleSchema();
  if (purpose == kEuropeanTable) options = {.decimal = ",", .date_order = "dmy"};
  const Import import = ImportFiles({&path, 1}, options, context);
  // A few bytes can rightly stand for any number of nulls.
  constexpr int kMostBatches = 3;
  for (int i = 0; i < kMostBatches; ++i) {
    const auto batch = ValueOrThrow(import.batches->Next(), ErrorKind::kIo, "");
    if (batch == nullptr) break;
    LAKESIFT_CHECK(batch->ValidateFull().ok());
    for (int column = 0; column < batch->num_columns(); ++column) {
      LAKESIFT_CHECK(
          batch->column(column)->type()->Equals(ToArrowType(import.fields.at(column).type)));
    }
  }
}

std::string Npy(const std::string& header, std::size_t data_bytes) {
  std::string file = "\x93NUMPY\1\0"s;
  AppendLe<std::uint16_t>(file, header.size());
  return file + header + std::string(data_bytes, '\1');
}

std::string Utf16(std::string_view ascii) {
  std::string text = "\xFF\xFE";
  for (const char c : ascii) text += {c, '\0'};
  return text;
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  const auto add = [&](std::string_view extension, Purpose purpose, const std::string& content) {
    const auto number = std::ranges::find(kExtensions, extension) - kExtensions.begin();
    seeds.push_back(Choice(number) + Choice(purpose) + content);
  };
  const std::string csv =
      "id,ok,name,price,day,at,v\r\n"
      "1,true,\"a \"\"b\"\"\n\",1.5e3,2024-02-29,2024-02-29 10:11:12.345,\"[1, 2]\"\r\n"
      "2,FALSE,é,,2024-03-01,2024-03-01T00:00:00,\"[3.5 -4]\"\r\n";
  add("csv", kNewTable, csv);
  add("csv", kQueries, csv);
  add("csv", kNewTable, Utf16("id,v\n1,\"[1,2]\"\n"));
  add("csv", kEuropeanTable, "id;price;day;v\n1;1.234,5;01/02/2024;[1 2]\n");
  add("tsv", kNewTable, "id\ttags\tv\n1\t['a', \"b\"]\t{1,2}\n");
  add("csv", kAppend,
      "c0,c1,c5,c6,c8,c11,c12,c14,c15,c18,c19,c21\n"
      "true,-7,1,NaN,19.99,1e20,ab,2024-02-29,10:11:12,2024-02-29 10:11:12.123456789,"
      "2024-02-29T10:11:12+05:30,\"[1,2]\"\n");
  add("jsonl", kNewTable,
      R"({"id":1,"s":"\u00e9\ud83d\ude00\n","o":{"a":[true,null]},"v":[1,2e-3]})"
      "\n"
      R"({"id":2.5,"v":null,"t":"2024-02-29T10:11:12Z"})");
  add("json", kAppend,
      R"([{"c5":1,"c23":[["a"],[]],"c24":{"a":1,"b":["x"]},"c25":[{"x":1.5}],"c26":{"k":[1]}}])");
  add("json", kQueries, "[[1, 2], [3, 4]]");
  add("txt", kQueries, "1 2 3\n4 5 6\n");
  for (const char* text :
       {"[1, -2.5e3]", "array([1., 2.], dtype=float32)", "tensor([[1, 2]])", "{1,2}"}) {
    add("txt", kOneVector, text);
  }
  add("npy", kNewTable, Npy("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n", 24));
  add("npy", kQueries, Npy("{'descr': '>f2', 'fortran_order': True, 'shape': (2, 1, 2), }\n", 8));
  add("fvecs", kNewTable, "\2\0\0\0aaaabbbb\2\0\0\0ccccdddd"s);

  // With the column that an append needs, and a vector column.
  const auto ids = SampleRows()->column(5)->Slice(0, 3);
  const auto vectors = arrow::FixedSizeListArray::FromArrays(
                           arrow::MakeArrayFromScalar(arrow::DoubleScalar(0.5), 6).ValueOrDie(), 2)
                           .ValueOrDie();
  for (const Field& field : SampleSchema().fields) {
    const auto values = SampleRows()->column(field.id)->Slice(0, 3);
    if (field.id == 5 || field.type.is_vector()) continue;
    const auto rows = arrow::RecordBatch::Make(
        arrow::schema(
            {{"c5", ids->type()}, {"c21", vectors->type()}, {field.name, values->type()}}),
        3, {ids, vectors, values});
    add("arrow", field.id % 2 == 0 ? kAppend : kNewTable,
        WriteAs(static_cast<ArrowFormat>(field.id % 3), rows));
  }
  return seeds;
}

}  // namespace

const Target kImport{"import", 4096, Use, Seeds};

}  // namespace lakesift::fuzz
