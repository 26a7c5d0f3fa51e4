// Turns `name=value` folders into columns.
#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "ingest/scalar_text.h"
#include "ingest/source_files.h"
#include "ingest/user_file.h"
#include "ingest/value_parser.h"

namespace lakesift::ingest {
namespace {

using Origin = FolderKey::Origin;
using Text = std::optional<std::string>;

// The innermost folder of that name counts.
Text ValueOf(const SourceFile& file, const std::string& name) {
  for (const FolderKey& key : std::views::reverse(file.keys)) {
    if (EqualsIgnoreCase(key.name, name)) return key.value;
  }
  return std::nullopt;
}

// Only a spelling that the type would give back counts, so 007 and 1.10 stay text.
std::shared_ptr<arrow::DataType> TypeOf(const std::string& value) {
  const std::optional<std::int64_t> integer = ParseInt64(value);
  if (integer && std::to_string(*integer) == value) return arrow::int64();
  const std::optional<DateTime> date_time = ReadDateTime(value, /*day_first=*/true);
  if (!date_time || date_time->zoned || value.find('-') != 4 || date_time->nanos % 1000 != 0) {
    return arrow::utf8();
  }
  return date_time->has_time ? arrow::timestamp(arrow::TimeUnit::MICRO) : arrow::date32();
}

std::shared_ptr<arrow::Field> KeyColumn(std::span<const SourceFile> files,
                                        const std::string& name) {
  std::shared_ptr<arrow::DataType> common = arrow::null();
  for (const SourceFile& file : files) {
    const Text value = ValueOf(file, name);
    if (!value) continue;
    const auto type = TypeOf(*value);
    common = common->id() == arrow::Type::NA || common->Equals(type) ? type : arrow::utf8();
  }
  return arrow::field(name, common);
}

std::shared_ptr<arrow::Scalar> ParseKey(const Text& value, const Field* target,
                                        const std::string& path) {
  if (target == nullptr || !value) return arrow::MakeNullScalar(arrow::null());
  try {
    return Check(ParseCell(*value, target->type, {.decimal = '.'})->GetScalar(0), path);
  } catch (const BadValue& bad) {
    throw InvalidArgument("{}, the folder of column \"{}\": {}", path, target->name, bad.what());
  }
}

// A file's columns, followed by `keys`, each of which has one of `values` in all its rows.
Input WithKeys(const Input& file, const arrow::FieldVector& keys, const std::vector<Text>& values) {
  Input keyed = file;
  keyed.columns.insert(keyed.columns.end(), keys.begin(), keys.end());
  keyed.folder_keys = keys.size();
  keyed.read = [file, keys, values](const Targets& targets) -> BatchSource {
    const std::size_t first_key = file.columns.size();
    const BatchSource next = file.read(Targets(targets.data(), targets.data() + first_key));
    arrow::ScalarVector scalars;
    for (std::size_t i = 0; i < keys.size(); ++i) {
      scalars.push_back(ParseKey(values[i], targets[first_key + i], file.name));
    }
    return [next, keys, scalars, path = file.name] {
      SourceBatch batch = next();
      std::shared_ptr<arrow::RecordBatch>& rows = batch.rows;
      for (std::size_t i = 0; rows != nullptr && i < keys.size(); ++i) {
        const auto column = Check(arrow::MakeArrayFromScalar(*scalars[i], rows->num_rows()), path);
        rows = Check(rows->AddColumn(rows->num_columns(), keys[i]->name(), column), path);
      }
      return batch;
    };
  };
  return keyed;
}

bool HasColumn(const arrow::FieldVector& columns, const std::string& name) {
  return std::ranges::any_of(
      columns, [&](const auto& column) { return EqualsIgnoreCase(column->name(), name); });
}

bool TellsFilesApart(const std::string& name, std::span<const SourceFile> files) {
  const Text first = ValueOf(files[0], name);
  return std::ranges::any_of(files,
                             [&](const SourceFile& file) { return ValueOf(file, name) != first; });
}

// A file may be named in such a folder for other reasons, so its key need not be in the table.
arrow::FieldVector KeyColumns(std::span<const SourceFile> files, const Schema* table,
                              Context& context) {
  arrow::FieldVector keys;
  std::set<std::string> looked_at;
  std::set<std::string> ignored;
  for (const SourceFile& file : files) {
    for (const FolderKey& key : file.keys) {
      if (HasColumn(keys, key.name)) continue;
      const bool in_table = table != nullptr && FindName(key.name, table->fields) != nullptr;
      if (key.origin == Origin::kFurtherUp && !in_table &&
          (!looked_at.insert(key.name).second || !TellsFilesApart(key.name, files))) {
        continue;
      }
      if (table == nullptr || in_table || key.origin == Origin::kListed) {
        keys.push_back(KeyColumn(files, key.name));
      } else if (ignored.insert(key.name).second) {
        context.Warn(
            fmt::format("{}: the table has no column {}, so that folder's value is left out",
                        file.path, Excerpt(key.name)));
      }
    }
  }
  return keys;
}

}  // namespace

void AddFolderKeys(std::span<const SourceFile> files, const Schema* table, std::span<Input> inputs,
                   Context& context) {
  const arrow::FieldVector all_keys = KeyColumns(files, table, context);
  for (std::size_t i = 0; i < files.size(); ++i) {
    arrow::FieldVector keys;
    std::vector<Text> values;
    for (const auto& key : all_keys) {
      if (HasColumn(inputs[i].columns, key->name())) continue;
      keys.push_back(key);
      values.push_back(ValueOf(files[i], key->name()));
    }
    if (!keys.empty()) inputs[i] = WithKeys(inputs[i], keys, values);
  }
}

}  // namespace lakesift::ingest
