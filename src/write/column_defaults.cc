#include "write/column_defaults.h"

#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "table/arrays.h"
#include "table/cast.h"
#include "types/arrow_types.h"

namespace lakesift {
namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using Texts = std::vector<std::string_view>;

// Reads a default as Java casts it from text: "5", "[a, b]", "{k -> v}", "STRUCT(1, a)".
class DefaultParser {
 public:
  explicit DefaultParser(const Field& field) : field_(field) {}

  // An array of one value.
  ArrayPtr Parse() const {
    std::string_view text = field_.default_value.value();
    if (text.size() >= 2 && text.starts_with('\'') && text.ends_with('\'')) {
      text = text.substr(1, text.size() - 2);
    }
    // Inside a nested value, Java's releases differ on what quotes and escapes mean.
    Require(field_.type.is_scalar() || text.find_first_of("'\"\\") == std::string_view::npos);
    ArrayPtr value = One(text, field_.type);
    Require(field_.type.nullable || value->IsValid(0));
    return value;
  }

 private:
  ArrayPtr One(std::string_view text, const DataType& type) const {
    if (type.is_scalar()) {
      const DataType string{.kind = TypeKind::kString};
      return CastArray(Repeat(std::string(text), string, 1), string, type,
                       fmt::format("the default of column \"{}\"", field_.name));
    }
    if (type.kind == TypeKind::kArray) {
      return ListOf(type, Many(Items(text, "[]", "array"), type.children[0].type)->data());
    }
    if (type.kind == TypeKind::kMap) return OneMap(text, type);
    Require(type.kind == TypeKind::kRow);
    Texts items = Items(text, "{}", "struct");
    if (items.empty()) items.assign(type.children.size(), "null");
    Require(items.size() == type.children.size());
    arrow::ArrayDataVector children;
    for (std::size_t i = 0; i < items.size(); ++i) {
      children.push_back(Many({items[i]}, type.children[i].type)->data());
    }
    return arrow::MakeArray(arrow::ArrayData::Make(ToArrowType(type), 1, {nullptr}, children, 0));
  }

  ArrayPtr OneMap(std::string_view text, const DataType& type) const {
    const Texts items = Items(text, "{}", "map");
    Texts keys;
    Texts values;
    for (std::size_t i = 0; i < items.size(); ++i) {
      if (Trim(text).starts_with('{')) {
        const std::size_t arrow = items[i].find("->");
        Require(arrow != std::string_view::npos);
        keys.push_back(Trim(items[i].substr(0, arrow)));
        values.push_back(Trim(items[i].substr(arrow + 2)));
      } else {
        (i % 2 == 0 ? keys : values).push_back(items[i]);
      }
    }
    Require(keys.size() == values.size() && std::ranges::all_of(keys, [&](std::string_view key) {
              return key != "null" && std::ranges::count(keys, key) == 1;
            }));
    const arrow::ArrayDataVector entry = {Many(keys, type.children[0].type)->data(),
                                          Many(values, type.children[1].type)->data()};
    return ListOf(type, arrow::ArrayData::Make(ToArrowType(type)->field(0)->type(),
                                               std::ssize(keys), {nullptr}, entry, 0));
  }

  ArrayPtr Many(const Texts& texts, const DataType& type) const {
    arrow::ArrayVector values;
    std::vector<ArraySlice> slices;
    for (const std::string_view text : texts) {
      values.push_back(text == "null" ? Repeat({}, type, 1) : One(text, type));
      Require(type.nullable || values.back()->IsValid(0));
      slices.push_back({values.back()->data().get(), 0, 1});
    }
    return slices.empty() ? Repeat({}, type, 0) : Gather(ToArrowType(type), slices).front();
  }

  static ArrayPtr ListOf(const DataType& type, const std::shared_ptr<arrow::ArrayData>& entries) {
    const auto offsets = arrow::Buffer::FromVector(
        std::vector<std::int32_t>{0, static_cast<std::int32_t>(entries->length)});
    return arrow::MakeArray(
        arrow::ArrayData::Make(ToArrowType(type), 1, {nullptr, offsets}, {entries}, 0));
  }

  // What stands between the two `brackets`, or in a call of `function`, split at its own commas.
  Texts Items(std::string_view text, std::string_view brackets, std::string_view function) const {
    text = Trim(text);
    if (EqualsIgnoreCase(text.substr(0, function.size()), function)) {
      text = Trim(text.substr(function.size()));
      brackets = "()";
    }
    Require(text.starts_with(brackets[0]) && text.ends_with(brackets[1]));
    text = Trim(text.substr(1, text.size() - 2));
    Texts items;
    int depth = 0;
    for (std::size_t start = 0, at = 0; !text.empty() && at <= text.size(); ++at) {
      const char c = at < text.size() ? text[at] : ',';
      if (c == '(' || c == '[' || c == '{') ++depth;
      if (c == ')' || c == ']' || c == '}') --depth;
      if (c != ',' || depth != 0) continue;
      items.push_back(Trim(text.substr(start, at - start)));
      Require(!items.back().empty());
      start = at + 1;
    }
    Require(depth == 0);
    return items;
  }

  void Require(bool condition) const {
    if (condition) return;
    throw Unsupported("lakesift cannot read {:?} as the default of column \"{}\"; give its values",
                      field_.default_value.value(), field_.name);
  }

  const Field& field_;
};

ArrayPtr FillNulls(const arrow::Array& values, const Field& field) {
  const ArrayPtr fallback = DefaultParser(field).Parse();
  std::vector<ArraySlice> slices;
  for (std::int64_t row = 0; row < values.length(); ++row) {
    if (values.IsNull(row)) {
      slices.push_back({fallback->data().get(), 0, 1});
    } else if (row > 0 && values.IsValid(row - 1)) {
      ++slices.back().length;
    } else {
      slices.push_back({values.data().get(), row, 1});
    }
  }
  const arrow::ArrayVector filled = Gather(values.type(), slices);
  if (filled.size() > 1) {
    throw InvalidArgument("with its default, a batch of column \"{}\" is over 2 GB", field.name);
  }
  return filled.front();
}

}  // namespace

std::shared_ptr<arrow::RecordBatch> FillDefaults(const Schema& schema,
                                                 const std::shared_ptr<arrow::RecordBatch>& batch) {
  if (std::ranges::none_of(schema.fields,
                           [](const Field& f) { return f.default_value.has_value(); }))
    return batch;
  arrow::ArrayVector columns = batch->columns();
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Field& field = schema.fields[i];
    if (field.default_value && columns[i]->null_count() > 0) {
      columns[i] = FillNulls(*columns[i], field);
    }
  }
  return arrow::RecordBatch::Make(batch->schema(), batch->num_rows(), std::move(columns));
}

}  // namespace lakesift
