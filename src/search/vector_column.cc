#include "search/vector_column.h"

#include <arrow/array.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "io/thread_pool.h"
#include "table/column_reader.h"
#include "table/companion_files.h"
#include "table/index_freshness.h"
#include "table/vector_options.h"
#include "vector/ivf_file.h"
#include "vector/ivf_header.h"

namespace lakesift {
namespace {

std::optional<std::int64_t> ConfiguredRefine(const Schema& schema, const Field& field,
                                             const std::string& kind) {
  static constexpr std::array<std::string_view, 4> kNames = {"refine_factor", "refine-factor",
                                                             "rerank_factor", "rerank-factor"};
  std::string underscored = kind;
  std::ranges::replace(underscored, '-', '_');
  for (const std::string& scope : {FieldPrefix(field), std::string()}) {
    for (const std::string& prefix :
         {kind + ".", underscored + ".", std::string("ivf."), std::string()}) {
      const auto* option = FindOption(schema.options, scope + prefix, kNames);
      if (option == nullptr) continue;
      const std::int64_t factor = schema.IntOption(option->first, 0);
      if (factor >= 1) return factor;
      throw InvalidArgument("table option {} must be at least 1, not {}", option->first, factor);
    }
  }
  return std::nullopt;
}

// Why the index cannot be searched at all, if so.
std::string WhyUnreadable(const IndexFile& index, const std::optional<VindexHeader>& header) {
  if (!header) {
    return fmt::format("lakesift does not search {} indexes{}", index.kind,
                       IsVindexKind(index.kind) ? " of this layout" : "");
  }
  if (!header->known_version) return "lakesift does not know its format version";
  if (!header->is_searchable())
    return fmt::format("lakesift does not know its flags {:#x}", header->unknown_flags);
  if (index.rows.size() > IvfFile::kMaxRows) return "it spans more than 2^31 rows";
  return {};
}

std::optional<Metric> MetricOf(const IndexFile& index, const std::optional<VindexHeader>& header) {
  if (IsLuminaKind(index.kind)) return LuminaMetric(index.meta, index.file.path());
  if (header && header->known_version) return header->metric;
  return std::nullopt;
}

void SetMetricFromIndexes(VectorColumn& column, std::span<const IndexFile> indexes,
                          std::span<const std::optional<VindexHeader>> headers) {
  const IndexFile* first = nullptr;
  for (std::size_t i = 0; i < indexes.size(); ++i) {
    const std::optional<Metric> metric = MetricOf(indexes[i], headers[i]);
    if (!metric) continue;
    if (first == nullptr) {
      first = &indexes[i];
      column.metric = *metric;
      column.metric_is_indexed = true;
    } else if (*metric != column.metric) {
      column.metric_conflict = fmt::format(
          "the indexes of column \"{}\" disagree on the metric: {} has {} and {} has {}. Rebuild "
          "them, or name a metric and search exactly",
          column.field.name, first->file.path(), MetricName(column.metric), indexes[i].file.path(),
          MetricName(*metric));
    }
  }
}

void AddShard(VectorColumn& column, const IndexFile& index, const VindexHeader& header,
              const std::optional<IvfHeadSummary>& summary) {
  RowSet rows = index.fresh_rows - column.shards.served;
  if (rows.empty()) return;
  if (column.dimension.value_or(header.dimension) != header.dimension) {
    throw Corrupt("{} holds vectors of {} dimensions, but column \"{}\" has {}", index.file.path(),
                  header.dimension, column.field.name, *column.dimension);
  }
  column.dimension = column.shards.dimension = header.dimension;
  const bool whole = rows.size() == index.rows.size();
  column.shards.Add({index.file, index.kind, header.metric, header.magic != VindexMagic::kFlat,
                     index.rows, std::move(rows), whole, summary});
}

// An ARRAY's type has no dimension, so without an index the first live vector tells it.
void SetDimensionFromRows(VectorColumn& column, const TableSnapshot& snapshot, Context& context) {
  for (const FileGroup& group : snapshot.groups()) {
    const RowSet live = snapshot.LiveRows(RowSet(group.rows), context);
    if (live.empty()) continue;
    // The first row's page is nearly always enough, and is less to fetch than its chunk.
    const RowId first = live.Bounds().begin;
    std::vector<ColumnChunk> chunks =
        ChunksOf(snapshot, column.field, RowSet({first, first + 1}), context);
    std::ranges::move(ChunksOf(snapshot, column.field, live, context), std::back_inserter(chunks));
    for (const ColumnChunk& chunk : chunks) {
      const auto array = ReadChunk(chunk, column.field, context);
      const auto& vectors = static_cast<const arrow::ListArray&>(*array);
      for (std::int64_t i = 0; i < vectors.length(); ++i) {
        if (vectors.IsNull(i) || !live.Contains(chunk.rows.begin + i)) continue;
        column.dimension = vectors.value_length(i);
        column.dimension_source =
            fmt::format(" (in the row with _ROW_ID {})", chunk.rows.begin.value + i);
        return;
      }
    }
  }
}

// For a column with no vector left. A dimension for a whole kind may be meant for another column.
void SetDimensionFromOptions(VectorColumn& column, const Schema& schema) {
  std::vector<std::string> prefixes = {FieldPrefix(column.field)};
  if (std::ranges::distance(VectorFields(schema)) == 1) {
    for (const std::string_view kind : kVindexKinds) prefixes.push_back(fmt::format("{}.", kind));
  }
  for (const std::string& prefix : prefixes) {
    const auto* option = FindOption(schema.options, prefix, kDimensionNames);
    if (option == nullptr) continue;
    column.dimension = schema.IntOption(option->first, 0);
    column.dimension_source = fmt::format(" (by the option {})", option->first);
    return;
  }
}

CacheOwner IdOf(const TableSnapshot& snapshot, const Field& field) {
  return snapshot.cache_owner().With(static_cast<std::uint64_t>(field.id));
}

}  // namespace

VectorColumn VectorColumn::FromMetadata(const TableSnapshot& snapshot, const Field& field,
                                        Context& context) {
  VectorColumn column{.field = field, .id = IdOf(snapshot, field)};
  column.shards.instance = column.shards.instance.With(column.id);  // For its lease.
  if (field.type.kind == TypeKind::kVector) column.dimension = field.type.length;

  const std::span<const IndexFile> indexes = snapshot.IndexesOf(field);
  std::vector<std::optional<VindexHeader>> headers(indexes.size());
  std::vector<std::optional<IvfHeadSummary>> summaries(indexes.size());
  ParallelFor(indexes.size(), [&](std::size_t i) {
    const IndexFile& index = indexes[i];
    if (!HasVindexHeader(index.kind, index.meta)) return;
    const VindexDescription description =
        DescribeVindexFile(index.file, index.kind, index.meta, context);
    headers[i] = description.header;
    summaries[i] = description.head;
  });
  const std::optional<Metric> declared = KeyedIndexMetric(snapshot.schema(), field);
  if (!declared) SetMetricFromIndexes(column, indexes, headers);
  if (!column.metric_is_indexed) {
    const std::string kind = indexes.empty() ? "" : indexes[0].kind;
    column.metric = declared
                        ? *declared
                        : ConfiguredMetric(snapshot.schema(), field, kind).value_or(Metric::kL2);
  }

  // A row goes to the first shard that is fresh for it. IVF-FLAT needs no refining, so it leads.
  for (const bool flat : {true, false}) {
    for (std::size_t i = 0; i < indexes.size(); ++i) {
      const IndexFile& index = indexes[i];
      const std::optional<VindexHeader>& header = headers[i];
      if (index.kind == "multivalue" || flat != (header && header->magic == VindexMagic::kFlat))
        continue;
      column.covered |= index.fresh_rows;
      std::string unreadable = WhyUnreadable(index, header);
      if (declared && MetricOf(index, header).value_or(*declared) != declared)
        unreadable = fmt::format("stale: the column's metric is now {}", MetricName(*declared));
      if (header && unreadable.empty()) AddShard(column, index, *header, summaries[i]);
      const std::string& reason =
          index.set_aside_reason.empty() ? unreadable : index.set_aside_reason;
      if (!reason.empty()) column.set_aside.push_back(fmt::format("{}: {}", index.name, reason));
    }
  }
  WarnOfSetAside(snapshot, field, column.set_aside);
  for (CompanionFile& companion : FindCompanions(snapshot, field))
    column.shards.companions.push_back(std::move(companion.file));
  if (!column.shards.entries.empty() && column.shards.entries.back().compressed) {
    column.configured_refine =
        ConfiguredRefine(snapshot.schema(), field, column.shards.entries.back().kind);
  }
  return column;
}

bool HasVindexHeader(const std::string& kind, std::string_view meta) {
  return IsVindexKind(kind) && (meta.empty() || Trim(meta).starts_with('{'));
}

const Field& ChooseVectorField(const Schema& schema, const std::optional<std::string>& name) {
  if (name) {
    const Field& field = schema.Resolve(*name);
    if (field.type.is_vector()) return field;
    throw InvalidArgument(
        "column \"{}\" is {}, but a search needs ARRAY<FLOAT> or VECTOR<FLOAT, n>", field.name,
        field.type.ToString());
  }
  auto fields = VectorFields(schema);
  if (std::ranges::distance(fields) == 1) return fields.front();
  if (fields.empty())
    throw InvalidArgument("the table has no column of type ARRAY<FLOAT> or VECTOR<FLOAT, n>");
  throw InvalidArgument("the table has several vector columns ({}): name the column to search",
                        fmt::join(fields | std::views::transform(&Field::name), ", "));
}

std::shared_ptr<const VectorColumn> VectorColumn::Of(const TableSnapshot& snapshot,
                                                     const Field& field, Context& context) {
  return Cache::Global().GetOrLoad<VectorColumn>({IdOf(snapshot, field)}, context, [&] {
    VectorColumn column = FromMetadata(snapshot, field, context);
    if (!column.dimension) SetDimensionFromRows(column, snapshot, context);
    if (!column.dimension) SetDimensionFromOptions(column, snapshot.schema());
    return column;
  });
}

std::size_t VectorColumn::bytes() const {
  std::size_t total = covered.bytes() + shards.bytes();
  for (const std::string& line : set_aside) total += line.size();
  return total;
}

}  // namespace lakesift
