#include "ingest/folder_keys.h"

#include <arrow/array/util.h>
#include <arrow/builder.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/column_names.h"
#include "ingest/date_text.h"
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
  const auto builder = Check(arrow::MakeBuilder(ToArrowType(target->type)), path);
  try {
    ValueParser({.decimal = '.'})
        .Append({.text = *value}, {.kind = NodeKind::kCell, .text = {0, value->size()}},
                {target->type, Profile(), *builder});
  } catch (const BadValue& bad) {
    throw InvalidArgument("{}, the folder of column \"{}\": {}", path, target->name, bad.what());
  }
  return Check(Check(builder->Finish(), path)->GetScalar(0), path);
}

// A file's columns, followed by some that have one value for all its rows.
class KeyedInput final : public Input {
 public:
  KeyedInput(std::unique_ptr<Input> file, const arrow::FieldVector& keys, std::vector<Text> values)
      : Input(*file), file_(std::move(file)), values_(std::move(values)) {
    columns.insert(columns.end(), keys.begin(), keys.end());
  }

  std::unique_ptr<BatchSource> Read(const Targets& targets) const override {
    return std::make_unique<Source>(*this, targets);
  }

 private:
  class Source final : public BatchSource {
   public:
    Source(const KeyedInput& input, const Targets& targets)
        : input_(input),
          file_targets_(targets.begin(), targets.begin() + std::ssize(input.file_->columns)),
          file_(input.file_->Read(file_targets_)) {
      for (std::size_t i = 0; i < input.values_.size(); ++i) {
        keys_.push_back(ParseKey(input.values_[i], targets[file_targets_.size() + i], input.name));
      }
    }

    std::shared_ptr<arrow::RecordBatch> Next() override {
      std::shared_ptr<arrow::RecordBatch> batch = file_->Next();
      for (std::size_t i = 0; batch != nullptr && i < keys_.size(); ++i) {
        const auto values =
            Check(arrow::MakeArrayFromScalar(*keys_[i], batch->num_rows()), input_.name);
        const std::string& key = input_.columns[file_targets_.size() + i]->name();
        batch = Check(batch->AddColumn(batch->num_columns(), key, values), input_.name);
      }
      return batch;
    }

    std::int64_t Line(std::int64_t row) const override { return file_->Line(row); }

   private:
    const KeyedInput& input_;
    Targets file_targets_;
    std::unique_ptr<BatchSource> file_;
    arrow::ScalarVector keys_;
  };

  std::unique_ptr<Input> file_;
  std::vector<Text> values_;
};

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

void AddFolderKeys(std::span<const SourceFile> files, const Schema* table,
                   std::span<std::unique_ptr<Input>> inputs, Context& context) {
  const arrow::FieldVector all_keys = KeyColumns(files, table, context);
  for (std::size_t i = 0; i < files.size(); ++i) {
    arrow::FieldVector keys;
    std::vector<Text> values;
    for (const auto& key : all_keys) {
      if (HasColumn(inputs[i]->columns, key->name())) continue;
      keys.push_back(key);
      values.push_back(ValueOf(files[i], key->name()));
    }
    if (keys.empty()) continue;
    inputs[i] = std::make_unique<KeyedInput>(std::move(inputs[i]), keys, std::move(values));
  }
}

}  // namespace lakesift::ingest
