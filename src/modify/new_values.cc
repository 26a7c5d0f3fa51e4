#include "modify/new_values.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "table/arrays.h"
#include "table/cast.h"
#include "types/arrow_types.h"
#include "write/spill_file.h"

namespace lakesift {
namespace {

constexpr std::int64_t kMostBytesInMemory = 64 << 20;

}  // namespace

NewValues::NewValues(std::vector<Field> fields, arrow::RecordBatchReader& data,
                     const std::function<void(const arrow::RecordBatch&)>& visit, Context& context)
    : fields_(std::move(fields)) {
  constexpr const char* kSubject = "the data";
  std::vector<int> columns;
  for (const Field& field : fields_) columns.push_back(data.schema()->GetFieldIndex(field.name));
  std::optional<SpillFile> spill;
  std::vector<SpillFile::Extent> extents;
  while (const auto given = ValueOrThrow(data.Next(), ErrorKind::kInvalidArgument, kSubject)) {
    context.CheckCancelled();
    if (given->num_rows() == 0) continue;
    visit(*given);
    auto batch = ValueOrThrow(given->SelectColumns(columns), ErrorKind::kInternal, kSubject);
    starts_.push_back(row_count() + batch->num_rows());
    bytes_ +=
        ValueOrThrow(arrow::util::ReferencedBufferSize(*batch), ErrorKind::kInternal, kSubject);
    if (bytes_ <= kMostBytesInMemory) {
      batches_.push_back(std::move(batch));
      continue;
    }
    if (!spill) spill.emplace(batch->schema());
    extents.push_back(spill->Write(*batch));
  }
  if (spill) std::ranges::move(spill->Map(extents), std::back_inserter(batches_));
}

std::int64_t NewValues::bytes_per_row() const {
  return 1 + bytes_ / std::max<std::int64_t>(row_count(), 1);
}

std::shared_ptr<arrow::Array> NewValues::Take(const Field& field,
                                              std::span<const std::int64_t> rows) const {
  const auto given = std::ranges::find(fields_, field.id, &Field::id);
  if (given == fields_.end()) return nullptr;
  std::vector<ArraySlice> slices;
  for (const std::int64_t row : rows) {
    const auto batch = std::ranges::upper_bound(starts_, row) - starts_.begin() - 1;
    const arrow::ArrayData* array = batches_[batch]->column_data()[given - fields_.begin()].get();
    const std::int64_t offset = row - starts_[batch];
    if (slices.empty() || slices.back().array != array ||
        slices.back().offset + slices.back().length != offset) {
      slices.push_back({array, offset, 0});
    }
    ++slices.back().length;
  }
  const std::string subject = fmt::format("the new values of column \"{}\"", field.name);
  const arrow::ArrayVector taken = Gather(ToArrowType(given->type), slices);
  if (taken.size() > 1) throw Unsupported("{} exceed 2 GB in a few neighbouring rows", subject);
  return CastArray(taken[0], given->type, field.type, subject);
}

}  // namespace lakesift
