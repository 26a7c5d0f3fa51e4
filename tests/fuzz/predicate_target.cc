// Input: a count of parameters | the parameters | SQL.
#include <arrow/array.h>
#include <arrow/record_batch.h>

#include "base/bits.h"
#include "base/byte_writer.h"
#include "base/row_set.h"
#include "expr/evaluate.h"
#include "expr/expression_leaf.h"
#include "expr/predicate_template.h"
#include "harness.h"
#include "samples.h"
#include "types/arrow_types.h"

namespace lakesift::fuzz {
namespace {

constexpr Timestamp kNow{1'700'000'000, 5};

// A ListItem or a Parameter of the kind with that index.
template <typename Scalar>
Scalar ReadScalar(ByteReader& input, std::size_t kind) {
  const auto number = [&]<typename T>(T) { return input.ReadLe<T>("a parameter"); };
  const auto text = [&] {
    return std::string(AsText(input.ReadBytes(Choose(input, 256), "a parameter")));
  };
  switch (kind) {
    case 0:
      return {};
    case 1:
      return Choose(input, 2) == 1;
    case 2:
      return number(std::int64_t{});
    case 3:
      return number(double{});
    case 4:
      return text();
    case 5:
      return Decimal{text()};
    case 6:
      return Bytes{text()};
    case 7:
      return Date{number(std::int32_t{})};
    case 8:
      return Time{number(std::int64_t{})};
    default:
      return Timestamp{number(std::int64_t{}), number(std::int32_t{})};
  }
}

Parameter ReadParameter(ByteReader& input) {
  constexpr std::size_t kScalarKinds = std::variant_size_v<ListItem>;
  const std::size_t kind = Choose(input, kScalarKinds + 1);
  if (kind < kScalarKinds) return ReadScalar<Parameter>(input, kind);
  ParameterList list{std::vector<ListItem>(Choose(input, 4))};
  for (ListItem& item : list.items) item = ReadScalar<ListItem>(input, Choose(input, kScalarKinds));
  return list;
}

// The sample's values of a column or of a ROW's field.
ArrayPtr SampleOf(const Field& field) {
  if (field.id == kRowIdFieldId) return SampleRows()->GetColumnByName("c5");
  if (field.parents.empty()) return SampleRows()->column(field.id);
  // The one ROW that a filter can reach into has no ROW inside.
  const auto& rows =
      static_cast<const arrow::StructArray&>(*SampleRows()->column(field.parents[0]));
  const std::string name = field.name.substr(field.name.find('.') + 1);
  return rows.GetFlattenedField(rows.struct_type()->GetFieldIndex(name)).ValueOrDie();
}

struct Column {
  std::vector<Value> values;  // Empty unless it is scalar.
  ColumnStats stats{.null_count = 0};
};

Column Describe(const Field& field) {
  Column column;
  ColumnStats& stats = column.stats;
  for (; field.type.is_scalar() && stats.row_count < SampleRows()->num_rows(); ++stats.row_count) {
    const Value& value =
        column.values.emplace_back(ValueAt(*SampleOf(field), stats.row_count, field.type));
    if (IsNull(value)) {
      ++*stats.null_count;
      continue;
    }
    if (IsNull(stats.min) || Compare(value, stats.min) < 0) stats.min = value;
    if (Compare(value, stats.max) > 0) stats.max = value;
  }
  return column;
}

// Kernels, single values and statistics must agree.
void CheckTest(const ColumnTest& test) {
  static std::map<int, Column> columns;
  const int id = test.field.id;
  if (id == kRowIdFieldId) return;
  if (!columns.contains(id)) columns[id] = Describe(test.field);
  const Column& column = columns[id];
  const ArrayPtr values = SampleOf(test.field);
  const arrow::Array& array = *values;
  std::vector<std::uint64_t> passing(WordsFor(array.length()));
  Evaluate(test, array, passing);
  constexpr std::uint64_t kSelection = 0x15;
  std::vector<std::uint64_t> selected(passing.size(), kSelection);
  EvaluateSelected(test, array, selected);
  for (std::size_t i = 0; i < passing.size(); ++i) {
    LAKESIFT_CHECK(selected[i] == (passing[i] & kSelection));
  }
  if (column.values.empty()) return;
  const Verdict verdict = PruneByStats(test, column.stats);
  for (std::size_t row = 0; row < column.values.size(); ++row) {
    const bool passes = (passing[row / 64] >> (row % 64) & 1) != 0;
    LAKESIFT_CHECK(passes == Passes(test, column.values[row]));
    LAKESIFT_CHECK(verdict != (passes ? Verdict::kNonePass : Verdict::kAllPass));
  }
}

void CheckTests(const Predicate& predicate) {
  if (predicate.test) CheckTest(*predicate.test);
  for (const Predicate& child : predicate.children) CheckTests(child);
}

// Those of `count` rows from `first` that are in `mask` and pass. Nothing if an expression fails.
std::optional<RowMask> TryRows(const Predicate& predicate, std::int64_t first, std::int64_t count,
                               RowMask mask) {
  try {
    Narrow(predicate,
           {count, [&](const Field& field) { return SampleOf(field)->Slice(first, count); }}, mask);
    return mask;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kInvalidArgument) throw;
    return std::nullopt;
  }
}

// A row passes or fails alone as it does in a batch, and a row that is masked out causes no error.
void CheckBatch(const Predicate& predicate) {
  constexpr std::int64_t kRows = 12;
  RowMask computable(1);
  RowMask passing(1);
  for (std::int64_t row = 0; row < kRows; ++row) {
    const std::optional<RowMask> alone = TryRows(predicate, row, 1, AllRows(1));
    if (alone) SetBit(computable.data(), row);
    if (alone == AllRows(1)) SetBit(passing.data(), row);
  }
  LAKESIFT_CHECK(TryRows(predicate, 0, kRows, computable) == passing);
  LAKESIFT_CHECK(TryRows(predicate, 0, kRows, AllRows(kRows)).has_value() ==
                 (computable == AllRows(kRows)));
}

void Use(ByteReader input) {
  std::vector<Parameter> params(Choose(input, 4));
  for (Parameter& param : params) param = ReadParameter(input);
  const std::string_view sql = AsText(input.rest());
  const Predicate predicate = ParsePredicate(sql, params, SampleSchema(), kNow);
  MustSucceed([&] {
    LAKESIFT_CHECK(!ToSql(predicate).empty());
    CheckTests(predicate);
    CheckBatch(predicate);
  });
  const PredicateTemplate per_query(sql, {}, SampleSchema(), kNow);
  MustSucceed([&] {
    CheckBatch(per_query.BindComparisons(params));
    CheckBatch(per_query.BindOthers(params));
  });
}

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (const char* sql : {
           "c0 AND NOT (c1 = -7 OR c2 <> +300) AND c3 IS NOT NULL",
           "c4 IN (1, 2, NULL, 9223372036854775807) OR c5 NOT BETWEEN -1e18 AND 0.5",
           "c6 < 1.5e2 OR c7 >= -.25E+300 OR 19.995 < c8 OR c11 != 123456789012345678901234.5",
           "c12 LIKE 'é_%1' OR c12 NOT ILIKE '%É!%' ESCAPE '!' OR c12 > 'it''s'",
           "starts_with(c12, 'é1') OR ends_with(\"c12\", '7') OR contains(`c12`, '')",
           "c12 IN ('', 'é10', 'é11') OR c13 = X'C3A9' OR C13 IS NULL",
           "c14 > DATE '2024-02-29' OR c15 <= TIME '23:59:59.999' OR c14 = '1970-01-01'",
           "c16 < TIMESTAMP '2001-02-03 04:05:06.789' OR c20 >= '2001-02-03T04:05:06+05:30'",
           "array_contains(c21, 1.25) OR NOT array_contains(c22, TRUE) OR c24 IS NULL",
           "(c0 = FALSE) IS NOT TRUE AND _ROW_ID >= 5 AND (c1 > 0 OR NULL) IS FALSE",
           "c1 + c2 * -c3 > c4 / 7 - c5 % 3 AND abs(c6) <= c7 * 0.5 OR c8 / c9 = c10 % c11",
           "c8 * c11 + 1.5 BETWEEN c6 AND 1e3 OR c4 IS NOT DISTINCT FROM c7 OR c9 IN (c1, 2)",
           "lower(c12) = upper(c12) OR length(c13) > 2 OR coalesce(c1, c8, 0) < 1 / c2",
           "CAST(c7 AS DECIMAL(38, 2)) > c10::INT OR c12::TIMESTAMP(3) < CAST(c18 AS DATE)",
           "c6::VARCHAR LIKE c12 OR CAST(c0 AS FLOAT) = 1 OR c13::TEXT = c15::TEXT::BYTEA",
           "regexp_like(c12, '^é[0-9]+(a|b)*$', 'i') OR c12 -> 'a' -> 0 ->> 'b' IS NULL",
           R"('{"a": [1, {"b": null}, 2.5e1]}' -> 'a' ->> 1 = c12)",
           "c16 > now() - INTERVAL '1 month 2.5 hours' OR c14 + c1 <= current_date - 1",
           "c17 - c20 < c1 * INTERVAL 7 DAY OR c14 + INTERVAL '1' YEAR > c19",
           "c24.a > 1 OR array_has_any(c24['b'], ['é1', NULL]) OR array_has(c26['é1'], c2)",
           "array_has_all(c21, [1.25, 2]) OR array_has_all([TRUE], c22) OR (c1 > 0) = (c2 < 0)",
       }) {
    seeds.push_back(Choice(0) + sql);
  }
  const auto with = [&](std::size_t kind, auto value, const std::string& rest) {
    AppendLe(seeds.emplace_back(Choice(1) + Choice(kind)), value);
    seeds.back() += rest;
  };
  with(1, true, "c0 = ?");
  with(2, std::int64_t{7}, "c9 IN (?, 3)");
  with(3, 0.1, "c10 < ?");
  with(4, std::uint8_t{2}, "%1c12 LIKE ?");
  with(5, std::uint8_t{5}, "-1.50c8 >= ?");
  with(6, std::uint8_t{1}, "xc13 > ?");
  with(7, std::int32_t{20000}, "c17 < ?");
  with(8, std::int64_t{1} << 40, "c15 > ?");
  with(9, std::int64_t{1} << 30, std::string(4, '\1') + "c18 <= ?");
  with(10, std::uint8_t{2}, Choice(0) + Choice(4) + "\1a" + "c12 NOT IN (?)");
  return seeds;
}

}  // namespace

const Target kPredicate{"predicate", 1024, Use, Seeds};

}  // namespace lakesift::fuzz
