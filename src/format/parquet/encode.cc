#include "format/parquet/encode.h"

#include <arrow/array/data.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/ubsan.h>
#include <parquet/schema.h>

#include <cmath>
#include <limits>

#include "base/byte_writer.h"
#include "base/errors.h"
#include "types/units.h"

namespace lakesift {
namespace {

using parquet::Type;

// A larger dictionary would compress more columns, but fetching any row must decode all of it.
constexpr std::size_t kMaxDictionaryBytes = 128 * 1024;

bool IsValid(const arrow::ArrayData& array, std::int64_t i) {
  return array.buffers[0] == nullptr ||
         arrow::bit_util::GetBit(array.buffers[0]->data(), array.offset + i);
}

template <typename T>
T At(const arrow::ArrayData& array, std::int64_t i) {
  if constexpr (std::is_same_v<T, bool>) {
    return arrow::bit_util::GetBit(array.buffers[1]->data(), array.offset + i);
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    const std::int32_t* offsets = array.GetValues<std::int32_t>(1) + i;
    return {array.GetValues<char>(2, offsets[0]),
            static_cast<std::size_t>(offsets[1] - offsets[0])};
  } else {
    return arrow::util::SafeLoadAs<T>(array.buffers[1]->data() + (array.offset + i) * sizeof(T));
  }
}

// Calls `visit` with a value of the C++ type in which Arrow holds the type's values.
template <typename Visit>
auto WithValueType(const DataType& type, const Visit& visit) {
  if (type.kind == TypeKind::kBoolean) return visit(false);
  if (IsBytes(type)) {
    return visit(std::string_view());
  }
  return WithStorageType(type.kind, visit);
}

// A boolean takes a byte.
void AppendInteger(Int128 value, const parquet::ColumnDescriptor& column, std::string& out) {
  switch (column.physical_type()) {
    case Type::BOOLEAN:
      return out.push_back(static_cast<char>(value));
    case Type::INT32:
      return AppendLe(out, static_cast<std::int32_t>(value));
    case Type::INT64:
      return AppendLe(out, static_cast<std::int64_t>(value));
    case Type::INT96: {
      const Int128 day = FloorDivide(value, kNanosPerDay);
      AppendLe(out, static_cast<std::int64_t>(value - day * kNanosPerDay));
      return AppendLe(out, static_cast<std::int32_t>(day + kJulianDayOf1970));
    }
    default:
      for (int byte = column.type_length() - 1; byte >= 0; --byte) {
        out.push_back(static_cast<char>(value >> (8 * byte)));
      }
  }
}

void AppendString(std::string_view value, std::string& out) {
  AppendLe(out, static_cast<std::uint32_t>(value.size()));
  out += value;
}

// Writes levels in the RLE/bit-packed hybrid encoding, using only RLE runs.
class LevelWriter {
 public:
  void Add(int level, std::int64_t count) {
    if (level != level_ && count > 0) {
      EndRun();
      level_ = level;
    }
    count_ += count;
  }

  void AppendTo(std::string& out) {
    EndRun();
    AppendString(bytes_, out);
  }

 private:
  void EndRun() {
    if (count_ == 0) return;
    AppendVarint(bytes_, std::exchange(count_, 0) << 1);
    bytes_.push_back(static_cast<char>(level_));
  }

  std::string bytes_;
  int level_ = 0;
  std::int64_t count_ = 0;
};

// Takes rows apart into one leaf's levels and values.
class Shredder {
 public:
  explicit Shredder(const LeafEncoder& leaf) : leaf_(leaf) {}

  // `repetition` is the level of a value that follows another at this step.
  void Walk(const PathStep* step, const arrow::ArrayData& array, std::int64_t begin,
            std::int64_t end, int repetition, int definition) {
    const int valid_level = definition + (step->nullable ? 1 : 0);
    for (std::int64_t run_end = begin; begin < end; begin = run_end) {
      const bool valid = IsValid(array, begin);
      if (!array.MayHaveNulls()) run_end = end;
      while (run_end < end && IsValid(array, run_end) == valid) ++run_end;
      if (!valid) {
        if (!step->nullable) {
          throw InvalidArgument("\"{}\" cannot hold NULL", leaf_.descriptor->path()->ToDotString());
        }
        AddLevels(repetition, definition, run_end - begin);
      } else if (step->kind == PathStep::Kind::kLeaf) {
        AddLevels(repetition, valid_level, run_end - begin);
        WithValueType(leaf_.path->type,
                      [&]<typename T>(T) { AddValues<T>(array, begin, run_end); });
      } else if (step->kind == PathStep::Kind::kRow) {
        Walk(step + 1, *array.child_data[step->child], array.offset + begin, array.offset + run_end,
             repetition, valid_level);
      } else {
        WalkLists(step, array, begin, run_end, repetition, valid_level);
      }
    }
  }

  std::string Finish(std::int32_t& level_count) {
    std::string page;
    if (leaf_.descriptor->max_repetition_level() > 0) repetitions_.AppendTo(page);
    if (leaf_.descriptor->max_definition_level() > 0) definitions_.AppendTo(page);
    if (leaf_.dictionary) {
      // Indices take whole bytes, in one bit-packed run, because that compresses best.
      const std::size_t groups = (values_.size() / IndexBytes() + 7) / 8;
      values_.resize(8 * groups * IndexBytes());
      page.push_back(static_cast<char>(8 * IndexBytes()));
      if (groups > 0) AppendVarint(page, groups << 1 | 1);
    } else if (leaf_.path->type.kind == TypeKind::kBoolean) {
      std::string bits((values_.size() + 7) / 8, '\0');
      for (std::size_t i = 0; i < values_.size(); ++i) {
        bits[i / 8] = static_cast<char>(bits[i / 8] | values_[i] << (i % 8));
      }
      values_ = std::move(bits);
    }
    if (std::max<std::size_t>(level_count_, page.size() + values_.size()) > INT32_MAX / 2) {
      throw InvalidArgument("a value of \"{}\" is over 1 GB",
                            leaf_.descriptor->path()->ToDotString());
    }
    level_count = static_cast<std::int32_t>(level_count_);
    return page += values_;
  }

 private:
  static constexpr int kNoLevel = std::numeric_limits<int>::max();

  std::size_t IndexBytes() const { return leaf_.dictionary.value().indices.size() <= 256 ? 1 : 2; }

  void WalkLists(const PathStep* step, const arrow::ArrayData& lists, std::int64_t begin,
                 std::int64_t end, int repetition, int valid_level) {
    const auto* offsets = lists.GetValues<std::int32_t>(1);
    for (std::int64_t i = begin; i < end; ++i) {
      if (offsets[i] == offsets[i + 1]) {
        AddLevels(repetition, valid_level, 1);
      } else {
        first_repetition_ = std::min(first_repetition_, repetition);
        Walk(step + 1, *lists.child_data[0], offsets[i], offsets[i + 1], repetition + 1,
             valid_level + 1);
      }
    }
  }

  void AddLevels(int repetition, int definition, std::int64_t count) {
    repetitions_.Add(std::min(std::exchange(first_repetition_, kNoLevel), repetition), 1);
    repetitions_.Add(repetition, count - 1);
    definitions_.Add(definition, count);
    level_count_ += count;
  }

  template <typename T>
  void AddValues(const arrow::ArrayData& array, std::int64_t begin, std::int64_t end) {
    if constexpr (std::is_same_v<T, std::string_view>) {
      for (std::int64_t i = begin; i < end; ++i) {
        if (leaf_.dictionary) {
          const std::uint16_t index = leaf_.dictionary->indices.at(At<T>(array, i));
          values_.append(reinterpret_cast<const char*>(&index), IndexBytes());
        } else {
          AppendString(At<T>(array, i), values_);
        }
      }
    } else if (sizeof(T) >= 4 && sizeof(T) <= 8 &&
               leaf_.descriptor->physical_type() != Type::INT96) {
      values_.append(array.GetValues<char>(1, (array.offset + begin) * sizeof(T)),
                     (end - begin) * sizeof(T));
    } else if constexpr (!std::is_floating_point_v<T>) {
      for (std::int64_t i = begin; i < end; ++i)
        AppendInteger(At<T>(array, i), *leaf_.descriptor, values_);
    }
  }

  const LeafEncoder& leaf_;
  LevelWriter repetitions_;
  LevelWriter definitions_;
  std::int64_t level_count_ = 0;
  int first_repetition_ = kNoLevel;  // Of the next entry, if it starts a list.
  std::string values_;
};

template <typename T>
ValueSummary SummarizeAs(std::span<const BatchSlice> rows, int column, const DataType& type) {
  ValueSummary summary;
  std::optional<std::pair<T, T>> bounds;
  for (const auto& [batch, offset, length] : rows) {
    const arrow::ArrayData& array = *batch->column_data()[column];
    for (std::int64_t i = offset; i < offset + length; ++i) {
      if (!IsValid(array, i)) {
        ++summary.null_count;
        continue;
      }
      const T value = At<T>(array, i);
      if constexpr (std::is_floating_point_v<T>) summary.has_nan |= std::isnan(value);
      if (!bounds) bounds.emplace(value, value);
      bounds->first = std::min(bounds->first, value);
      bounds->second = std::max(bounds->second, value);
    }
  }
  if (!bounds) return summary;
  const auto [min, max] = *bounds;
  if constexpr (std::is_floating_point_v<T>) {
    summary.min = min == 0 ? -0.0 : min;
    summary.max = max == 0 ? 0.0 : max;
  } else if constexpr (std::is_same_v<T, std::string_view>) {
    summary.min = std::string(min);
    summary.max = std::string(max);
  } else {
    summary.min = Int128{min} * NanosPerUnit(type);
    summary.max = Int128{max} * NanosPerUnit(type);
  }
  return summary;
}

}  // namespace

void ValueSummary::Add(const ValueSummary& other) {
  null_count += other.null_count;
  has_nan |= other.has_nan;
  if (IsNull(other.min)) return;
  if (IsNull(min) || Compare(other.min, min) < 0) min = other.min;
  if (Compare(other.max, max) > 0) max = other.max;
}

std::optional<StringDictionary> StringDictionary::Of(std::span<const BatchSlice> rows, int column) {
  StringDictionary dictionary;
  std::size_t count = 0;
  for (const auto& [batch, offset, length] : rows) {
    const arrow::ArrayData& array = *batch->column_data()[column];
    for (std::int64_t i = offset; i < offset + length; ++i) {
      if (!IsValid(array, i)) continue;
      ++count;
      const auto value = At<std::string_view>(array, i);
      // An entry takes 4 bytes or more, so the limit keeps indices within 16 bits.
      if (!dictionary.indices.try_emplace(value, dictionary.indices.size()).second) continue;
      if (dictionary.page.size() + value.size() > kMaxDictionaryBytes) return std::nullopt;
      AppendString(value, dictionary.page);
    }
  }
  if (2 * dictionary.indices.size() >= count) return std::nullopt;
  return dictionary;
}

std::string LeafEncoder::EncodePage(std::span<const BatchSlice> rows,
                                    std::int32_t& level_count) const {
  Shredder shredder(*this);
  for (const auto& [batch, offset, length] : rows) {
    shredder.Walk(path->steps.data(), *batch->column_data()[column], offset, offset + length, 0, 0);
  }
  return shredder.Finish(level_count);
}

ValueSummary LeafEncoder::Summarize(std::span<const BatchSlice> rows) const {
  return WithValueType(path->type,
                       [&]<typename T>(T) { return SummarizeAs<T>(rows, column, path->type); });
}

std::string LeafEncoder::EncodeBound(const Value& value) const {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  std::string bytes;
  if (const auto* integer = std::get_if<Int128>(&value)) {
    AppendInteger(*integer / NanosPerUnit(path->type), *descriptor, bytes);
  } else if (path->type.kind == TypeKind::kFloat) {
    AppendLe(bytes, static_cast<float>(std::get<double>(value)));
  } else {
    AppendLe(bytes, std::get<double>(value));
  }
  return bytes;
}

}  // namespace lakesift
