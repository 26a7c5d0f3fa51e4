#include "search/fetch.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/builder.h>
#include <arrow/chunked_array.h>
#include <arrow/table.h>

#include <algorithm>
#include <charconv>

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

std::optional<RouteColumn> ParseRouteColumn(std::string_view spelling) {
  RouteColumn column{AsciiLower(spelling)};
  std::string_view rest = column.name;
  if (rest == "_distance") {
    column.value = &ScoredRow::distance;
    return column;
  }
  column.is_text = rest.starts_with("_text_score");
  const std::string_view first = column.is_text ? "_text_score" : "_vector_score";
  if (rest == first) return column;
  if (!rest.starts_with(first) || rest[first.size()] != '_') return std::nullopt;
  rest.remove_prefix(first.size() + 1);
  const auto [end, error] = std::from_chars(rest.begin(), rest.end(), column.ordinal);
  return error == std::errc() && end == rest.end() ? std::optional(column) : std::nullopt;
}

std::shared_ptr<arrow::ChunkedArray> ToColumn(const RouteColumn& column, const ScoredLists& lists,
                                              std::size_t count, const RouteValue& in_route) {
  arrow::FloatBuilder values;
  ThrowIfFailed(values.Reserve(static_cast<std::int64_t>(count)), ErrorKind::kInternal,
                column.name);
  for (const std::vector<ScoredRow>& list : lists) {
    for (const ScoredRow& row : list) {
      const ScoredRow* const found = in_route(column, row);
      found != nullptr ? values.UnsafeAppend(found->*column.value) : values.UnsafeAppendNull();
    }
  }
  return std::make_shared<arrow::ChunkedArray>(
      ValueOrThrow(values.Finish(), ErrorKind::kInternal, column.name));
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
    const auto twice = [&] { return InvalidArgument("select names column \"{}\" twice", name); };
    if (std::optional<RouteColumn> column = computed ? ParseRouteColumn(name) : std::nullopt) {
      if (std::ranges::count(selected.of_routes, column->name, &RouteColumn::name) > 0)
        throw twice();
      selected.of_routes.push_back(std::move(*column));
      selected.fields.push_back(nullptr);
      continue;
    }
    const Field* field = nullptr;
    if (name.find('.') != std::string::npos) {
      selected.nested.push_back(std::make_shared<const Field>(ResolveColumn(schema, name)));
      field = selected.nested.back().get();
    } else {
      field = &schema.Resolve(name);
    }
    CheckBlobsSupported(schema, *field);
    const auto is_same = [&](const Field* other) {
      return other != nullptr && IsSameColumn(*other, *field);
    };
    if (std::ranges::any_of(selected.fields, is_same)) throw twice();
    selected.fields.push_back(field);
  }
  return selected;
}

std::shared_ptr<arrow::Table> MakeResultTable(const Selection& selected, ResultForm form,
                                              const ScoredLists& lists, const ColumnFetcher& take,
                                              const RouteValue& in_route) {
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

  std::vector<const Field*> stored = selected.fields;
  std::erase(stored, nullptr);
  arrow::ChunkedArrayVector taken = take(stored, concatenate(&ScoredRow::row));

  static const auto kQueryField = arrow::field("_query", arrow::int64(), /*nullable=*/false);
  static const auto kScoreField = arrow::field("_score", arrow::float32(), /*nullable=*/false);
  arrow::FieldVector fields;
  arrow::ChunkedArrayVector columns;
  fields.reserve(selected.fields.size() + 2);
  columns.reserve(selected.fields.size() + 2);
  if (form.is_batch) {
    std::vector<std::int64_t> queries;
    queries.reserve(count);
    for (std::size_t q = 0; q < lists.size(); ++q)
      queries.insert(queries.end(), lists[q].size(), static_cast<std::int64_t>(q));
    fields.push_back(kQueryField);
    columns.push_back(ToColumn(std::move(queries)));
  }
  auto next_taken = taken.begin();
  auto next_of_routes = selected.of_routes.begin();
  for (const Field* field : selected.fields) {
    if (field != nullptr) {
      fields.push_back(ToArrowField(*field));
      columns.push_back(std::move(*next_taken++));
    } else {
      const RouteColumn& column = *next_of_routes++;
      fields.push_back(arrow::field(column.name, arrow::float32(), /*nullable=*/form.is_fused));
      columns.push_back(ToColumn(column, lists, count, in_route));
    }
  }
  fields.push_back(kScoreField);
  columns.push_back(ToColumn(concatenate(&ScoredRow::score)));
  return arrow::Table::Make(arrow::schema(std::move(fields)), std::move(columns),
                            static_cast<std::int64_t>(count));
}

}  // namespace lakesift
