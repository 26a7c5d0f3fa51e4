#include "search/similar_row.h"

#include <arrow/array.h>
#include <arrow/chunked_array.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "expr/predicate_template.h"
#include "table/column_reader.h"

namespace lakesift {

Where TakeSimilarTo(SearchOptions& options) {
  std::vector<Parameter>& params = options.where.params;
  // With no other filter it takes them all, and parsing it reports a wrong count.
  const auto count =
      options.where.predicate
          ? std::min(std::ssize(params),
                     static_cast<std::ptrdiff_t>(CountParameters(options.similar_to.value())))
          : std::ssize(params);
  Where row{.predicate = options.similar_to,
            .params = {params.begin(), params.begin() + count},
            .now = options.where.now};
  params.erase(params.begin(), params.begin() + count);
  return row;
}

std::vector<float> OnlyVector(const TableSnapshot& snapshot, const Field& field, const RowSet& rows,
                              Context& context) {
  if (rows.size() != 1) {
    throw InvalidArgument("the row to take a vector from must be exactly one, but {} rows match",
                          WithCommas(rows.size()));
  }
  const RowId row = rows.Bounds().begin;
  const auto taken = TakeRows(snapshot, field, {&row, 1}, context);
  const auto& lists = static_cast<const arrow::ListArray&>(*taken->chunk(0));
  const auto values = std::static_pointer_cast<arrow::FloatArray>(lists.value_slice(0));
  if (lists.IsNull(0) || values->null_count() > 0) {
    throw InvalidArgument("the row with _ROW_ID {} has no vector in column \"{}\"", row.value,
                          field.name);
  }
  return {values->raw_values(), values->raw_values() + values->length()};
}

}  // namespace lakesift
