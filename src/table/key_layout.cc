#include "table/key_layout.h"

#include <algorithm>
#include <map>
#include <string_view>
#include <tuple>

#include "base/errors.h"
#include "base/text.h"

namespace lakesift {
namespace {

// Paimon's own ids, which no column of a table has.
constexpr int kSequenceNumberId = 2147483646;
constexpr int kValueKindId = 2147483645;

constexpr std::int64_t kWrittenByCompaction = 1;  // A file's `file_source`.

bool HidesLevelZero(const Schema& schema) {
  if (schema.BoolOption("deletion-vectors.enabled", false))
    return !schema.BoolOption("deletion-vectors.merge-on-read", false);
  return MergeEngineOf(schema) == "first-row";
}

std::int64_t RemoveHiddenFiles(const Schema& schema, std::vector<LocatedEntry>& entries) {
  const bool hides_level_zero = HidesLevelZero(schema);
  std::int64_t rows = 0;
  std::erase_if(entries, [&](const LocatedEntry& located) {
    const ManifestEntry& entry = *located.entry;
    if (entry.kind != EntryKind::kAdd) return false;  // It is reported as damage later.
    const bool is_postponed = entry.bucket < 0;
    if (is_postponed && schema.BoolOption("postpone.merge-on-read", false)) {
      throw Unsupported(
          "{} has rows that await a bucket, and postpone.merge-on-read is not supported; compact "
          "the table",
          entry.file.file_name);
    }
    if (!is_postponed && !(hides_level_zero && entry.file.level == 0)) return false;
    rows = std::min(rows + entry.file.row_count, kRowIdLimit - 1);
    return true;
  });
  return rows;
}

}  // namespace

std::string MergeEngineOf(const Schema& schema) {
  return AsciiLower(schema.Option("merge-engine").value_or("deduplicate"));
}

bool LevelsAreDisjoint(const Schema& schema) {
  return schema.BoolOption("deletion-vectors.enabled", false) ||
         MergeEngineOf(schema) == "first-row";
}

std::int64_t ArrangeKeyedFiles(const Schema& schema, std::vector<LocatedEntry>& entries) {
  const std::int64_t hidden_rows = RemoveHiddenFiles(schema, entries);
  // A sorted run is one level of one bucket, or one file of level 0. Runs keep the manifests'
  // order.
  std::map<std::tuple<std::string_view, int, std::int64_t>, std::size_t> first_of_run;
  std::map<const ManifestEntry*, std::size_t> run_of;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const ManifestEntry& entry = *entries[i].entry;
    run_of[&entry] =
        entry.file.level == 0
            ? i
            : first_of_run.try_emplace({entry.partition, entry.bucket, entry.file.level}, i)
                  .first->second;
  }
  std::ranges::sort(entries, {}, [&](const LocatedEntry& located) {
    const DataFileMeta& file = located.entry->file;
    return std::tuple(~file.level, run_of.at(located.entry.get()),
                      file.file_source != kWrittenByCompaction, std::string_view(file.file_name));
  });
  return hidden_rows;
}

std::vector<const Field*> BucketKeyOf(const Schema& schema) {
  std::vector<const Field*> key;
  for (const std::string& name : schema.primary_keys) {
    if (std::ranges::count(schema.partition_keys, name) == 0)
      key.push_back(schema.FindByName(name));
  }
  return key;
}

Field KeyCopyOf(const Field& key) {
  Field copy{.id = key.id, .name = "_KEY_" + key.name, .type = key.type};
  copy.type.nullable = true;  // So that a file may lack it.
  return copy;
}

const Field& SequenceNumberField() {
  static const Field kField{kSequenceNumberId, "_SEQUENCE_NUMBER", {TypeKind::kBigInt, false}};
  return kField;
}

const Field& ValueKindField() {
  static const Field kField{kValueKindId, "_VALUE_KIND", {TypeKind::kTinyInt, false}};
  return kField;
}

std::vector<Field> KeyedFileFields(const Schema& schema) {
  std::vector<Field> fields;
  for (const Field* key : BucketKeyOf(schema)) fields.push_back(KeyCopyOf(*key));
  fields.insert(fields.end(), {SequenceNumberField(), ValueKindField()});
  fields.insert(fields.end(), schema.fields.begin(), schema.fields.end());
  return fields;
}

}  // namespace lakesift
