#include "table/describe.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "format/json.h"
#include "format/partition.h"
#include "lakesift/printable.h"
#include "table/column_reader.h"
#include "table/companion_files.h"
#include "table/vector_options.h"
#include "text/text_options.h"
#include "types/units.h"
#include "types/value_text.h"

namespace lakesift {
namespace {

constexpr std::size_t kPartitionsInText = 20;

struct Totals {
  std::int64_t rows = 0;  // Live.
  std::set<const DataFile*> files;

  void Add(const FileGroup& group, const RowSet& live) {
    rows += live.CountIn(group.rows);
    for (const auto& file : group.files) files.insert(file.get());
  }

  std::int64_t Bytes() const {
    std::uint64_t bytes = 0;
    for (const DataFile* file : files) bytes += file->file.size();
    return static_cast<std::int64_t>(bytes);
  }
};

Json DescribeColumns(const Schema& schema) {
  Json columns = Json::array();
  for (const Field& field : schema.fields) {
    columns.push_back({{"id", field.id},
                       {"name", field.name},
                       {"type", field.type.ToString()},
                       {"nullable", field.type.nullable}});
  }
  return columns;
}

Json DescribePartitions(const TableSnapshot& snapshot, const RowSet& live) {
  const Schema& schema = snapshot.schema();
  Json partitions = Json::array();
  if (schema.partition_keys.empty()) return partitions;
  std::map<std::vector<Value>, Totals, PartitionOrder> totals;
  for (const FileGroup& group : snapshot.groups()) totals[group.partition].Add(group, live);
  for (const auto& [values, total] : totals) {
    std::vector<std::string> parts;
    for (const std::string& key : schema.partition_keys) {
      parts.push_back(key + " = " +
                      ToSqlLiteral(values[parts.size()], schema.FindByName(key)->type));
    }
    partitions.push_back({{"partition", fmt::format("{}", fmt::join(parts, ", "))},
                          {"rows", total.rows},
                          {"files", total.files.size()},
                          {"bytes", total.Bytes()}});
  }
  return partitions;
}

Json DescribeIndex(const TableSnapshot& snapshot, const Field& field,
                   const std::vector<const IndexFile*>& files, const RowSet& live,
                   Context& context) {
  RowSet covered;
  std::uint64_t bytes = 0;
  Json set_aside = Json::array();
  for (const IndexFile* file : files) {
    covered |= file->fresh_rows;
    bytes += file->file.size();
    if (!file->set_aside_reason.empty()) {
      set_aside.push_back({{"file", file->name}, {"reason", file->set_aside_reason}});
    }
  }
  // Rows whose vectors are all NULL get no index file, and need none.
  if (field.type.is_vector() && set_aside.empty() &&
      !MayHaveValues(snapshot, field, live - covered, context))
    covered = live;
  const std::int64_t rows = (covered & live).size();
  return {{"column", field.name},
          {"kind", files[0]->kind},
          {"files", files.size()},
          {"bytes", bytes},
          {"covered_rows", rows},
          {"coverage",
           live.empty() ? 1.0 : static_cast<double>(rows) / static_cast<double>(live.size())},
          {"set_aside", std::move(set_aside)}};
}

Json DescribeCompanions(const TableSnapshot& snapshot, const Field& field) {
  const std::vector<CompanionFile> companions = FindCompanions(snapshot, field);
  std::uint64_t bytes = 0;
  for (const CompanionFile& companion : companions) bytes += companion.file.size();
  return {{"files", companions.size()}, {"bytes", bytes}};
}

// What the build of the largest file was given. Damage is left for `check` to report.
Json DescribeTokenizer(const std::vector<const IndexFile*>& files) {
  const IndexFile* largest = std::ranges::max(files, {}, &IndexFile::row_count);
  try {
    return TextOptions::FromIndexMeta(largest->meta, largest->name).ToPaimon();
  } catch (const Error&) {
    return Json::object();
  }
}

Json DescribeIndexes(const TableSnapshot& snapshot, const RowSet& live, Context& context) {
  Json indexes = Json::array();
  for (const Field& field : snapshot.schema().fields) {
    std::map<std::string, std::vector<const IndexFile*>> by_kind;
    for (const IndexFile& file : snapshot.IndexesOf(field)) by_kind[file.kind].push_back(&file);
    for (const auto& [kind, files] : by_kind) {
      Json index = DescribeIndex(snapshot, field, files, live, context);
      if (IsVindexKind(kind)) index["companions"] = DescribeCompanions(snapshot, field);
      if (kind == kTextIndexKind) index["options"] = DescribeTokenizer(files);
      indexes.push_back(std::move(index));
    }
  }
  return indexes;
}

Json DescribeTags(const TableFolder& folder) {
  Json tags = Json::array();
  for (const std::string& name : folder.TagNames()) {
    if (const auto tag = folder.FindTag(name)) {
      tags.push_back({{"name", name}, {"snapshot_id", tag->meta.id}});
    }
  }
  return tags;
}

// Options can hold a file system's credentials.
Json DescribeOptions(const Schema& schema) {
  Json options = Json::object();
  for (const auto& [key, value] : schema.options) {
    const std::string lower = AsciiLower(key);
    // Those of a tokenizer have "token" in their names.
    const bool secret =
        !key.starts_with(kTextOptionPrefix) &&
        std::ranges::any_of(
            std::array{"secret", "password", "token", "credential", "account.key", "account-key"},
            [&](const char* word) { return lower.find(word) != std::string::npos; });
    options[key] = secret ? "******" : value;
  }
  return options;
}

Json DescribeAdvice(std::span<const Advice> advice) {
  Json items = Json::array();
  for (const auto& [verb, reason] : advice) items.push_back({{"verb", verb}, {"reason", reason}});
  return items;
}

// A row of `cells(key, item)` for each item, indented, with the columns aligned.
template <typename Cells>
std::string Section(std::string_view title, const Json& items, const Cells& cells) {
  std::vector<std::vector<std::string>> rows;
  for (const auto& item : items.items()) rows.push_back(cells(item.key(), item.value()));
  if (rows.empty()) return "";
  std::vector<std::size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = fmt::format("\n{}\n", title);
  for (const auto& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) text += fmt::format("  {:{}}", row[i], widths[i]);
    text += '\n';
  }
  return text;
}

std::string Text(const Json& value) { return EscapeControls(value.get<std::string>()); }

std::string Count(const Json& value, std::string_view noun) {
  const auto count = value.get<std::int64_t>();
  return fmt::format("{} {}{}", WithCommas(count), noun, count == 1 ? "" : "s");
}

std::string Size(const Json& item) {
  return Count(item["files"], "file") + ", " + HumanBytes(item["bytes"].get<std::int64_t>());
}

std::string SnapshotText(const Json& info) {
  if (info["snapshot_id"].is_null()) return "none yet";
  const DataType timestamp{.kind = TypeKind::kTimestamp, .precision = 3};
  const Int128 nanos = Int128{info["commit_time_millis"].get<std::int64_t>()} * kNanosPerMilli;
  return fmt::format("{}, committed {} UTC", info["snapshot_id"].dump(),
                     TemporalText(nanos, timestamp));
}

std::string ToText(const Json& info) {
  using Cells = std::vector<std::string>;
  std::string text = fmt::format(
      "Table     {}\nBranch    {}\nSnapshot  {}\nRows      {} live, {} deleted\nData      {}\n",
      Text(info["path"]), Text(info["branch"]), SnapshotText(info),
      WithCommas(info["rows"].get<std::int64_t>()),
      WithCommas(info["deleted_rows"].get<std::int64_t>()), Size(info));
  if (!info["primary_keys"].empty()) {
    text += fmt::format(
        "Key       {}\n",
        EscapeControls(fmt::to_string(fmt::join(info["primary_keys"].get<Cells>(), ", "))));
  }
  if (info["pending_rows"] != 0) {
    text += fmt::format("Pending   {}, unseen until Paimon compacts the table\n",
                        Count(info["pending_rows"], "row"));
  }
  text += Section(fmt::format("Columns (schema {})", info["schema_id"].dump()), info["columns"],
                  [](const auto&, const Json& column) {
                    return Cells{
                        Text(column["name"]),
                        Text(column["type"]) + (column["nullable"] == true ? "" : " NOT NULL")};
                  });
  text += Section("Indexes", info["indexes"], [](const auto&, const Json& index) {
    // Rounded down, so that 100% means every row.
    const int percent = static_cast<int>(100 * index["coverage"].get<double>());
    std::string covers =
        fmt::format("covers {} ({}%)", Count(index["covered_rows"], "row"), percent);
    if (index.contains("companions") && index["companions"]["files"] != 0)
      covers += "; companions: " + Size(index["companions"]);
    const Json options = index.value("options", Json::object());
    for (const auto& [key, value] : options.items())
      covers += fmt::format("; {}={}", EscapeControls(key), Text(value));
    return Cells{Text(index["column"]), Text(index["kind"]), Size(index), covers};
  });
  Json set_aside = Json::array();
  for (const Json& index : info["indexes"]) {
    for (const Json& file : index["set_aside"]) set_aside.push_back(file);
  }
  text += Section("Index files set aside", set_aside, [](const auto&, const Json& file) {
    return Cells{Text(file["file"]), Text(file["reason"])};
  });
  const Json& partitions = info["partitions"];
  const std::size_t shown = std::min(partitions.size(), kPartitionsInText);
  text += Section("Partitions",
                  Json(partitions.begin(), partitions.begin() + static_cast<std::ptrdiff_t>(shown)),
                  [](const auto&, const Json& partition) {
                    return Cells{Text(partition["partition"]), Count(partition["rows"], "row"),
                                 Size(partition)};
                  });
  if (shown < partitions.size()) text += fmt::format("  and {} more\n", partitions.size() - shown);
  text += Section("Tags", info["tags"], [](const auto&, const Json& tag) {
    return Cells{Text(tag["name"]), "snapshot " + tag["snapshot_id"].dump()};
  });
  text += Section("Options", info["options"], [](const std::string& key, const Json& value) {
    return Cells{EscapeControls(key), Text(value)};
  });
  return text + Section("Would pay", info["advice"], [](const auto&, const Json& advice) {
           return Cells{Text(advice["verb"]), Text(advice["reason"])};
         });
}

}  // namespace

Report DescribeTable(const TableSnapshot& snapshot, Context& context,
                     std::span<const Advice> advice) {
  const RowSet deleted = snapshot.DeletedRows(snapshot.stored_rows(), context);
  const RowSet live = snapshot.stored_rows() - deleted;
  Totals totals;
  for (const FileGroup& group : snapshot.groups()) totals.Add(group, live);
  const std::optional<SnapshotMeta>& meta = snapshot.meta();
  const Schema& schema = snapshot.schema();
  const Json info = {{"path", snapshot.location().path},
                     {"branch", snapshot.folder().branch()},
                     {"snapshot_id", meta ? Json(meta->id) : Json()},
                     {"commit_time_millis", meta ? Json(meta->time_millis) : Json()},
                     {"schema_id", schema.id},
                     {"rows", totals.rows},
                     {"deleted_rows", deleted.size()},
                     {"pending_rows", snapshot.hidden_rows()},
                     {"files", totals.files.size()},
                     {"bytes", totals.Bytes()},
                     {"columns", DescribeColumns(schema)},
                     {"partition_keys", schema.partition_keys},
                     {"primary_keys", schema.primary_keys},
                     {"partitions", DescribePartitions(snapshot, live)},
                     {"indexes", DescribeIndexes(snapshot, live, context)},
                     {"tags", DescribeTags(snapshot.folder())},
                     {"options", DescribeOptions(schema)},
                     {"advice", DescribeAdvice(advice)}};
  return {ToText(info), info.dump(-1, ' ', false, Json::error_handler_t::replace)};
}

}  // namespace lakesift
