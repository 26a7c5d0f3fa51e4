#include "ingest/value_parser.h"

#include <arrow/builder.h>
#include <arrow/type.h>
#include <arrow/util/decimal.h>

#include "base/ascii.h"
#include "base/text.h"
#include "ingest/bad_value.h"
#include "ingest/base64_floats.h"
#include "ingest/column_names.h"
#include "ingest/list_text.h"
#include "ingest/scalar_text.h"
#include "ingest/text_formats.h"
#include "ingest/user_file.h"
#include "types/units.h"

namespace lakesift::ingest {
namespace {

using Column = ValueParser::Column;

void Built(const arrow::Status& status) {
  if (!status.ok()) Check(status, "building a column");
}

template <typename Builder>
Builder& As(const Column& column) {
  return static_cast<Builder&>(column.builder);
}

template <typename Builder, typename T>
void Put(const Column& column, T value) {
  Built(As<Builder>(column).Append(static_cast<typename Builder::value_type>(value)));
}

bool IsNumeric(const DataType& type) {
  return type.kind >= TypeKind::kTinyInt && type.kind <= TypeKind::kDecimal;
}

BadValue Misfit(std::string_view text, const DataType& type) {
  return BadValue("{} does not fit {}", Excerpt(text), type.ToString());
}

// `text` is as C writes numbers.
void AppendNumber(std::string_view text, const Column& column) {
  const TypeKind kind = column.type.kind;
  if (kind == TypeKind::kFloat) return Put<arrow::FloatBuilder>(column, ToFloat(text));
  if (kind == TypeKind::kDouble) return Put<arrow::DoubleBuilder>(column, ToDouble(text));
  const Int128 value = ToExact(text, column.type);
  WithStorageType(kind, [&]<typename T>(T) {
    if constexpr (std::is_same_v<T, Int128>) {
      Built(As<arrow::Decimal128Builder>(column).Append(arrow::Decimal128(
          static_cast<std::int64_t>(value >> 64), static_cast<std::uint64_t>(value))));
    } else {
      Put<typename arrow::CTypeTraits<T>::BuilderType>(column, value);
    }
  });
}

// Appends NULL, or NaN where that is a value, if the text stands for one.
bool AppendIfMissing(std::string_view text, const Column& column) {
  if (!IsMissing(text)) return false;
  if (column.type.is_floating() && IsPlainNumber(text)) {
    AppendNumber(text, column);
  } else {
    Built(column.builder.AppendNull());
  }
  return true;
}

void AppendDateTime(const DateTime& date_time, std::string_view text, const Column& column) {
  if (date_time.zoned && column.type.kind != TypeKind::kZonedTimestamp) {
    throw BadValue("{} has a time zone, which {} does not keep", Excerpt(text),
                   column.type.ToString());
  }
  if (column.type.kind == TypeKind::kDate) {
    if (date_time.nanos != 0) throw Misfit(text, column.type);
    return Put<arrow::Date32Builder>(column, date_time.days);
  }
  const std::int64_t unit = NanosPerUnit(column.type);
  const Int128 ticks = Int128{date_time.days} * (kNanosPerDay / unit) + date_time.nanos / unit;
  if (date_time.nanos % unit != 0 || ticks != static_cast<std::int64_t>(ticks)) {
    throw Misfit(text, column.type);
  }
  Put<arrow::TimestampBuilder>(column, ticks);
}

// Starts a list, and gives the column of its items.
Column OpenList(const Column& column) {
  auto& list = As<arrow::ListBuilder>(column);
  Built(list.Append());
  return {column.type.children[0].type, column.profile.Element(), *list.value_builder()};
}

}  // namespace

void ValueParser::Append(const Record& record, const Node& node, const Column& column) {
  const DataType& type = column.type;
  const std::string_view text = record.View(node.text);
  if (node.kind == NodeKind::kNull) {
    Built(column.builder.AppendNull());
  } else if (node.kind == NodeKind::kArray) {
    AppendArray(record, node, column);
  } else if (node.kind == NodeKind::kObject) {
    if (type.kind == TypeKind::kRow) return AppendRow(record, node, column);
    if (type.kind == TypeKind::kMap) return AppendMap(record, node, column);
    if (node.span > 1) throw BadValue("an object does not fit {}", type.ToString());
    Built(column.builder.AppendNull());
  } else if (node.kind == NodeKind::kNumber && text.ends_with("NaN")) {
    AppendIfMissing(text, column);
  } else if (node.kind == NodeKind::kNumber && IsNumeric(type)) {
    AppendNumber(text, column);
  } else if (type.kind == TypeKind::kString) {
    Built(As<arrow::StringBuilder>(column).Append(text));
  } else if (AppendIfMissing(Trim(text), column)) {
    return;
  } else if (type.is_scalar() || type.kind == TypeKind::kBlob) {
    AppendScalar(Trim(text), column);
  } else if (node.kind == NodeKind::kNumber || node.kind == NodeKind::kBoolean) {
    throw Misfit(text, type);
  } else if (type.is_vector() && CountBase64Floats(text) > 0) {
    Built(As<arrow::FloatBuilder>(OpenList(column)).AppendValues(ReadBase64Floats(text)));
  } else if (type.is_list() && IsNumeric(type.children[0].type)) {
    AppendListText(text, column);
  } else {
    const Record json = ParseJson(text);
    if (json.root().kind == NodeKind::kString) throw Misfit(text, type);
    Append(json, json.root(), column);
  }
}

void ValueParser::AppendArray(const Record& record, const Node& array, const Column& column) {
  if (!column.type.is_list()) throw BadValue("a list does not fit {}", column.type.ToString());
  // A vector may be a matrix of one row.
  if (const Node* row = &array + 1; column.type.is_vector() && array.span > 1 &&
                                    row->kind == NodeKind::kArray && row->span + 1 == array.span) {
    return AppendArray(record, *row, column);
  }
  const Column items = OpenList(column);
  for (const Node& child : Children{array}) Append(record, child, items);
}

void ValueParser::AppendListText(std::string_view text, const Column& column) {
  SplitList(text, items_);
  const Column items = OpenList(column);
  for (const std::string_view item : items_) {
    if (!IsLetter(item[0]) || !AppendIfMissing(item, items)) AppendNumber(item, items);
  }
}

void ValueParser::AppendRow(const Record& record, const Node& object, const Column& column) {
  auto& row = As<arrow::StructBuilder>(column);
  Built(row.Append());
  const std::vector<Field>& fields = column.type.children;
  for (const Node& child : Children{object}) {
    const std::string_view key = record.View(child.key);
    const Field& field = MatchName(key, fields, "field");
    arrow::ArrayBuilder& builder = *row.field_builder(static_cast<int>(&field - fields.data()));
    if (builder.length() == row.length()) throw BadValue("{} is given twice", Excerpt(field.name));
    Append(record, child, {field.type, column.profile.Member(key), builder});
  }
  for (int i = 0; i < row.num_fields(); ++i) {
    if (row.field_builder(i)->length() < row.length()) Built(row.field_builder(i)->AppendNull());
  }
}

void ValueParser::AppendMap(const Record& record, const Node& object, const Column& column) {
  auto& map = As<arrow::MapBuilder>(column);
  Built(map.Append());
  const Column keys{column.type.children[0].type, column.profile.Element(), *map.key_builder()};
  for (const Node& child : Children{object}) {
    const std::string_view key = record.View(child.key);
    Append(record, {.kind = NodeKind::kString, .text = child.key}, keys);
    if (keys.builder.null_count() > 0) throw Misfit(key, keys.type);
    Append(record, child,
           {column.type.children[1].type, column.profile.Member(key), *map.item_builder()});
  }
}

void ValueParser::AppendScalar(std::string_view text, const Column& column) const {
  switch (column.type.kind) {
    case TypeKind::kBoolean: {
      const std::optional<bool> value = ParseBool(text, /*loose=*/true);
      if (!value) throw Misfit(text, column.type);
      return Put<arrow::BooleanBuilder>(column, *value);
    }
    case TypeKind::kTime: {
      const std::optional<std::int64_t> nanos = ReadTimeOfDay(text);
      if (!nanos || *nanos % kNanosPerMilli != 0) throw Misfit(text, column.type);
      return Put<arrow::Time32Builder>(column, *nanos / kNanosPerMilli);
    }
    case TypeKind::kDate:
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      return AppendDateTime(ResolveDateTime(text, column), text, column);
    case TypeKind::kBinary:
    case TypeKind::kBlob:
      throw BadValue(
          "text has no one way to spell bytes; import this column from Parquet or Arrow");
    default:
      return AppendNumber(ResolveNumber(text, column), column);
  }
}

std::string ValueParser::ResolveNumber(std::string_view text, const Column& column) const {
  const char known = spelling_.decimal != 0 ? spelling_.decimal : column.profile.decimal();
  const char mark = known != 0 ? known : '.';
  std::optional<Number> number = ReadNumber(text, mark);
  const bool marked = text.find_first_of(".,") != std::string_view::npos;
  if (number && (!marked || known == '.')) return std::move(number->text);

  std::optional<Number> other = ReadNumber(text, mark == '.' ? ',' : '.');
  if (!number && !other) throw Misfit(text, column.type);
  if (!number) {
    if (known == 0) return std::move(other->text);
    throw BadValue("{} does not use the column's decimal mark, \"{}\"; write its numbers one way",
                   Excerpt(text), known);
  }
  const bool points = spelling_.has_decimal_points;
  const bool commas = spelling_.has_decimal_commas;
  if (known == ',') {
    if (spelling_.decimal != 0 || !points || spelling_.delimiter != ',') return number->text;
    throw BadValue(
        "{} could be a list, since other columns have decimal points; set decimal (--decimal) to "
        "\".\" to keep it as text, or write it with a point",
        Excerpt(text));
  }
  if (!other) return std::move(number->text);
  // Only "1.234" and "1,234" are left. A point is decimal unless the file hints otherwise.
  if (!commas && (points || (number->fraction && spelling_.delimiter != ';'))) return number->text;
  if (commas && !points && other->fraction) return other->text;
  throw BadValue(R"({} could be {} or {}; set decimal (--decimal) to the decimal mark, "." or ",")",
                 Excerpt(text), number->text, other->text);
}

DateTime ValueParser::ResolveDateTime(std::string_view text, const Column& column) const {
  const std::optional<bool> known =
      spelling_.day_first ? spelling_.day_first : column.profile.day_first();
  const std::optional<DateTime> date_time = ReadDateTime(text, known.value_or(true));
  if (date_time && known) return *date_time;
  const std::optional<DateTime> other = ReadDateTime(text, !known.value_or(true));
  if (!date_time && !other) {
    throw BadValue("{} does not fit {}; write dates as 2024-01-31", Excerpt(text),
                   column.type.ToString());
  }
  if (known) {
    throw BadValue("{} does not have the {} first, as the column does; write dates as 2024-01-31",
                   Excerpt(text), *known ? "day" : "month");
  }
  if (date_time && other && date_time->days != other->days) {
    throw BadValue(
        "{} could have the day or the month first; set date_order (--date-order) to dmy or mdy, "
        "or write dates as 2024-01-31",
        Excerpt(text));
  }
  return date_time ? *date_time : *other;
}

std::shared_ptr<arrow::Array> ParseCell(const std::string& text, const DataType& type,
                                        const Spelling& spelling) {
  const auto builder = Check(arrow::MakeBuilder(ToArrowType(type)), "building a column");
  ValueParser(spelling).Append({.text = text}, {.kind = NodeKind::kCell, .text = {0, text.size()}},
                               {type, Profile(), *builder});
  return Check(builder->Finish(), "building a column");
}

}  // namespace lakesift::ingest
