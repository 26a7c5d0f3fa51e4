#include "ingest/import_test_support.h"

#include <arrow/util/config.h>
#if ARROW_VERSION_MAJOR >= 21
#include <arrow/json/from_string.h>
#else
#include <arrow/ipc/json_simple.h>
#endif

#include "types/arrow_types.h"

namespace lakesift {

std::shared_ptr<arrow::Array> ArrayOf(const ArrowType& type, std::string_view json) {
#if ARROW_VERSION_MAJOR >= 21
  return arrow::json::ArrayFromJSONString(type, json).ValueOrDie();
#else
  return arrow::ipc::internal::json::ArrayFromJSON(type, json).ValueOrDie();
#endif
}

void ExpectColumn(const arrow::Table& table, const std::string& name, const ArrowType& type,
                  std::string_view json) {
  const auto column = table.GetColumnByName(name);
  ASSERT_NE(column, nullptr) << name << " is not in " << table.schema()->ToString();
  EXPECT_TRUE(column->Equals(arrow::ChunkedArray(ArrayOf(type, json)),
                             arrow::EqualOptions().nans_equal(true)))
      << name << ": expected " << type->ToString() << " " << json << ", got "
      << column->type()->ToString() << " " << column->ToString();
}

DataType ListOf(TypeKind element) {
  return {.kind = TypeKind::kArray, .children = {{.type = {.kind = element}}}};
}

Schema TableOf(std::vector<Field> fields) { return {.fields = std::move(fields)}; }

std::shared_ptr<arrow::Table> Drain(const Import& import) {
  auto table = ValueOrThrow(import.batches->ToTable(), ErrorKind::kIo, "not our error");
  EXPECT_EQ(table->ValidateFull().ToString(), "OK");
  for (int i = 0; i < table->num_columns(); ++i) {
    EXPECT_TRUE(table->field(i)->Equals(ToArrowField(import.fields.at(i))));
  }
  return table;
}

std::shared_ptr<arrow::Table> ImportText(std::string_view content, const ImportOptions& options,
                                         const std::string& name) {
  const TempDir dir;
  const std::vector<std::string> paths = {dir.Write(name, content).path()};
  Context context;
  return Drain(ImportFiles(paths, options, context));
}

}  // namespace lakesift
