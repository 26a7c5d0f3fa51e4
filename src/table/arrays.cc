#include "table/arrays.h"

#include <arrow/array.h>
#include <arrow/array/util.h>
#include <arrow/memory_pool.h>
#include <arrow/type.h>

#include <cstring>
#include <type_traits>

#include "base/byte_reader.h"
#include "base/errors.h"
#include "format/array_buffer.h"
#include "types/arrow_types.h"
#include "types/units.h"

namespace lakesift {
namespace {

using Slices = std::span<const ArraySlice>;

void GatherValidity(Slices slices, arrow::ArrayData& out) {
  ValidityBuffer validity;
  for (const auto& [array, offset, length] : slices) {
    if (!array->MayHaveNulls()) {
      validity.Append(true, length);
      continue;
    }
    for (std::int64_t i = array->offset + offset, end = i + length; i < end; ++i) {
      validity.Append(arrow::bit_util::GetBit(array->buffers[0]->data(), i));
    }
  }
  out.buffers.push_back(validity.Finish());
  out.length = validity.size();
  out.null_count = validity.null_count();
}

std::shared_ptr<arrow::Buffer> GatherBooleans(Slices slices) {
  BitmapBuffer bits;
  for (const auto& [array, offset, length] : slices) {
    for (std::int64_t i = array->offset + offset, end = i + length; i < end; ++i) {
      bits.Append(arrow::bit_util::GetBit(array->buffers[1]->data(), i));
    }
  }
  return std::move(bits).Finish();
}

std::shared_ptr<arrow::Buffer> GatherFixedWidth(Slices slices, std::int64_t count, int width) {
  ArrayBuffer<std::uint8_t> bytes;
  std::uint8_t* next = bytes.Extend(count * width);
  for (const auto& [array, offset, length] : slices) {
    next = std::copy_n(array->buffers[1]->data() + (array->offset + offset) * width, length * width,
                       next);
  }
  return std::move(bytes).Finish();
}

// Adds the offsets to `out`, and returns the bytes or elements that they span, as slices of the
// same arrays. Nothing if there are too many.
template <typename Offset>
std::optional<std::vector<ArraySlice>> GatherOffsets(Slices slices, arrow::ArrayData& out) {
  ArrayBuffer<Offset> offsets;
  Offset* next = offsets.Extend(out.length + 1);
  *next++ = 0;
  std::vector<ArraySlice> spanned;
  spanned.reserve(slices.size());
  std::int64_t total = 0;
  for (const auto& [array, offset, length] : slices) {
    const Offset* from = array->GetValues<Offset>(1) + offset;
    const std::int64_t size = from[length] - from[0];
    if (std::is_same_v<Offset, std::int32_t> && total + size > kMaxArrayOffset) return std::nullopt;
    for (std::int64_t i = 1; i <= length; ++i) {
      *next++ = static_cast<Offset>(total + from[i] - from[0]);
    }
    if (size > 0) spanned.push_back({array, from[0], size});
    total += size;
  }
  out.buffers.push_back(std::move(offsets).Finish());
  return spanned;
}

// Adds the offsets and the bytes to `out`, unless there are too many.
template <typename Offset>
bool GatherBytes(Slices slices, arrow::ArrayData& out) {
  const auto spanned = GatherOffsets<Offset>(slices, out);
  if (!spanned) return false;
  ArrayBuffer<std::uint8_t> bytes;
  std::uint8_t* next = bytes.Extend(out.GetValues<Offset>(1)[out.length]);
  for (const auto& [array, offset, length] : *spanned) {
    next = std::copy_n(array->buffers[2]->data() + offset, length, next);
  }
  out.buffers.push_back(std::move(bytes).Finish());
  return true;
}

// Null if the slices do not fit one array.
std::shared_ptr<arrow::ArrayData> GatherOne(const std::shared_ptr<arrow::DataType>& type,
                                            Slices slices) {
  auto out = std::make_shared<arrow::ArrayData>(type, 0);
  out->buffers.reserve(3);
  GatherValidity(slices, *out);
  switch (type->id()) {
    case arrow::Type::BOOL:
      out->buffers.push_back(GatherBooleans(slices));
      break;
    case arrow::Type::STRING:
    case arrow::Type::BINARY:
      if (!GatherBytes<std::int32_t>(slices, *out)) return nullptr;
      break;
    case arrow::Type::LARGE_BINARY:
      GatherBytes<std::int64_t>(slices, *out);
      break;
    case arrow::Type::LIST:
    case arrow::Type::MAP: {
      auto spanned = GatherOffsets<std::int32_t>(slices, *out);
      if (!spanned) return nullptr;
      for (ArraySlice& slice : *spanned) slice.array = slice.array->child_data[0].get();
      out->child_data = {GatherOne(type->field(0)->type(), *spanned)};
      break;
    }
    case arrow::Type::STRUCT: {
      std::vector<ArraySlice> children(slices.size());
      for (int field = 0; field < type->num_fields(); ++field) {
        std::ranges::transform(slices, children.begin(), [&](const ArraySlice& slice) {
          return ArraySlice{slice.array->child_data[field].get(),
                            slice.array->offset + slice.offset, slice.length};
        });
        out->child_data.push_back(GatherOne(type->field(field)->type(), children));
      }
      break;
    }
    default:
      out->buffers.push_back(GatherFixedWidth(slices, out->length, type->byte_width()));
  }
  return std::ranges::count(out->child_data, nullptr) == 0 ? out : nullptr;
}

void AddStrings(std::span<const Value> values, arrow::ArrayData& out) {
  ArrayBuffer<std::int32_t> offsets;
  ArrayBuffer<std::uint8_t> bytes;
  offsets.Append(0);
  for (const Value& value : values) {
    if (const auto* text = std::get_if<std::string>(&value)) {
      if (bytes.size() + text->size() > kMaxArrayOffset) {
        throw Unsupported("{} strings take more than 2 GB", values.size());
      }
      bytes.Append(AsBytes(*text));
    }
    offsets.Append(static_cast<std::int32_t>(bytes.size()));
  }
  out.buffers.push_back(std::move(offsets).Finish());
  out.buffers.push_back(std::move(bytes).Finish());
}

void AddNumbers(std::span<const Value> values, const DataType& type, arrow::ArrayData& out) {
  const std::size_t width = out.type->byte_width();
  const Int128 unit = NanosPerUnit(type);
  ArrayBuffer<std::uint8_t> bytes;
  std::uint8_t* next = bytes.Extend(values.size() * width);
  for (const Value& value : values) {
    if (const auto* real = std::get_if<double>(&value)) {
      const auto narrow = static_cast<float>(*real);
      std::memcpy(next, width == sizeof(float) ? static_cast<const void*>(&narrow) : real, width);
    } else {
      const Int128 integer = IsNull(value) ? 0 : std::get<Int128>(value) / unit;
      std::memcpy(next, &integer, width);
    }
    next += width;
  }
  out.buffers.push_back(std::move(bytes).Finish());
}

}  // namespace

arrow::ArrayVector Gather(const std::shared_ptr<arrow::DataType>& type, Slices slices) {
  if (const auto array = GatherOne(type, slices)) return {arrow::MakeArray(array)};
  arrow::ArrayVector arrays = Gather(type, slices.first(slices.size() / 2));
  for (auto& array : Gather(type, slices.subspan(slices.size() / 2))) {
    arrays.push_back(std::move(array));
  }
  return arrays;
}

std::shared_ptr<arrow::Array> SelectRows(const std::shared_ptr<arrow::Array>& array, RowRange range,
                                         std::span<const RowId> rows) {
  if (std::ssize(rows) == range.size()) return array;
  std::vector<ArraySlice> slices;
  for (const RowId row : rows) {
    const std::int64_t offset = row - range.begin;
    if (slices.empty() || slices.back().offset + slices.back().length != offset) {
      slices.push_back({array->data().get(), offset, 0});
    }
    ++slices.back().length;
  }
  return Gather(array->type(), slices).front();
}

std::shared_ptr<arrow::Array> ArrayOf(std::span<const Value> values, const DataType& type) {
  ValidityBuffer validity;
  for (const Value& value : values) validity.Append(!IsNull(value));
  const auto out = arrow::ArrayData::Make(ToArrowType(type), validity.size(), {validity.Finish()},
                                          validity.null_count());
  if (IsBytes(type)) {
    AddStrings(values, *out);
  } else if (type.kind == TypeKind::kBoolean) {
    BitmapBuffer bits;
    for (const Value& value : values) bits.Append(value == Value(Int128{1}));
    out->buffers.push_back(std::move(bits).Finish());
  } else {
    AddNumbers(values, type, *out);
  }
  return arrow::MakeArray(out);
}

std::shared_ptr<arrow::Array> ArrayOf(std::span<const RowId> rows) {
  ArrayBuffer<RowId> ids;
  ids.Append(rows);
  return std::make_shared<arrow::Int64Array>(std::ssize(rows), std::move(ids).Finish());
}

std::shared_ptr<arrow::Array> Repeat(const Value& value, const DataType& type, std::int64_t count) {
  if (IsNull(value)) {
    return ValueOrThrow(
        arrow::MakeArrayOfNull(ToArrowType(type), count, arrow::system_memory_pool()),
        ErrorKind::kUnsupported, type.ToString());
  }
  const auto one = ArrayOf({&value, 1}, type);
  const auto arrays =
      Gather(one->type(), std::vector<ArraySlice>(count, {one->data().get(), 0, 1}));
  LAKESIFT_CHECK(arrays.size() == 1);
  return arrays.front();
}

std::size_t BytesOf(const arrow::ArrayData& array) {
  std::size_t bytes = 2 * sizeof(arrow::ArrayData);
  for (const auto& buffer : array.buffers) {
    if (buffer != nullptr) bytes += sizeof(arrow::Buffer) + kBufferPadding + buffer->capacity();
  }
  for (const auto& child : array.child_data) bytes += BytesOf(*child);
  return bytes;
}

}  // namespace lakesift
