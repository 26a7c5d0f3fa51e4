#include "search/fetch.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "types/arrow_types.h"
#include "types/blob_columns.h"
#include "types/nested_columns.h"

namespace lakesift {
namespace {

template <typename T>
std::shared_ptr<arrow::ChunkedArray> ToColumn(std::vector<T> values) {
  using Array = typename arrow::CTypeTraits<T>::ArrayType;
  const auto length = std::ssize(values);
  return std::make_shared<arrow::ChunkedArray>(
      std::make_shared<Array>(length, arrow::Buffer::FromVector(std::move(values))));
}

}  // namespace

Selection ResolveSelect(const Schema& schema,
                        const std::optional<std::vector<std::string>>& select) {
  Selection selected;
  if (!select) {
    for (const Field& field : schema.fields) {
      const TypeKind kind = field.type.kind;
      if (!field.type.is_vector() && kind != TypeKind::kVector && !HoldsBlobs(field.type))
        selected.fields.push_back(&field);
    }
    return selected;
  }
  for (const std::string& name : *select) {
    const bool computed = name.starts_with('_') && schema.FindByName(name) == nullptr;
    if (computed && (EqualsIgnoreCase(name, "_score") || EqualsIgnoreCase(name, "_query")))
      continue;
    const Field* field = nullptr;
    if (name.find('.') != std::string::npos) {
      selected.nested.push_back(std::make_shared<const Field>(ResolveColumn(schema, name)));
      field = selected.nested.back().get();
    } else if (!computed || !EqualsIgnoreCase(name, "_distance")) {
      field = &schema.Resolve(name);
    }
    if (field != nullptr) CheckBlobsSupported(schema, *field);
    const auto is_same = [&](const Field* other) {
      return other == field ||
             (other != nullptr && field != nullptr && IsSameColumn(*other, *field));
    };
    if (std::ranges::any_of(selected.fields, is_same))
      throw InvalidArgument("select names column \"{}\" twice", name);
    selected.fields.push_back(field);
  }
  return selected;
}

std::shared_ptr<arrow::Table> MakeResultTable(std::span<const Field* const> selected, bool batch,
                                              const ScoredLists& lists, const ColumnFetcher& take) {
  std::size_t count = 0;
  for (const std::vector<ScoredRow>& list : lists) count += list.size();
  const auto concatenate = [&]<typename T>(T ScoredRow::* member) {
    std::vector<T> values;
    values.reserve(count);
    for (const std::vector<ScoredRow>& list : lists) {
      for (const ScoredRow& row : list) values.push_back(row.*member);
    }
    return values;
  };

  std::vector<const Field*> stored(selected.begin(), selected.end());
  std::erase(stored, nullptr);
  arrow::ChunkedArrayVector taken = take(stored, concatenate(&ScoredRow::row));

  static const auto kQueryField = arrow::field("_query", arrow::int64(), /*nullable=*/false);
  static const auto kDistanceField =
      arrow::field("_distance", arrow::float32(), /*nullable=*/false);
  static const auto kScoreField = arrow::field("_score", arrow::float32(), /*nullable=*/false);
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  fields.reserve(selected.size() + 2);
  columns.reserve(selected.size() + 2);
  if (batch) {
    std::vector<std::int64_t> queries;
    queries.reserve(count);
    for (std::size_t q = 0; q < lists.size(); ++q)
      queries.insert(queries.end(), lists[q].size(), static_cast<std::int64_t>(q));
    fields.push_back(kQueryField);
    columns.push_back(ToColumn(std::move(queries)));
  }
  auto next_taken = taken.begin();
  for (const Field* field : selected) {
    fields.push_back(field == nullptr ? kDistanceField : ToArrowField(*field));
    columns.push_back(field == nullptr ? ToColumn(concatenate(&ScoredRow::distance))
                                       : std::move(*next_taken++));
  }
  fields.push_back(kScoreField);
  columns.push_back(ToColumn(concatenate(&ScoredRow::score)));
  return arrow::Table::Make(arrow::schema(std::move(fields)), std::move(columns),
                            static_cast<std::int64_t>(count));
}

}  // namespace lakesift
