// The part of Binder that finds what a value stands for: a column, a constant or a computation.
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "base/utf8.h"
#include "expr/arithmetic.h"
#include "expr/binder.h"
#include "expr/casts.h"
#include "expr/functions.h"
#include "expr/intervals.h"
#include "expr/keywords.h"
#include "types/blob_columns.h"
#include "types/nested_columns.h"
#include "types/units.h"

namespace lakesift {
namespace {

using Kind = SyntaxNode::Kind;

// Bounds the time that folding constants takes, which nothing can cancel.
constexpr std::size_t kMaxOperations = 100'000;
// A condition that is used as a value takes far more of the stack than other levels do.
constexpr int kMaxNestedOutcomes = 32;
// Errors and explain quote this much of an expression.
constexpr std::size_t kMaxShownBytes = 200;
constexpr int kNanosPerMicro = 1'000;

std::string NameIn(const SyntaxNode& name) {
  return name.kind == Kind::kName ? std::string(name.text) : Unquote(name.text);
}

Expression ClockValue(Kind kind, Timestamp now) {
  const Int128 nanos = Int128{now.seconds} * kNanosPerSecond + now.nanos;
  if (kind == Kind::kNow) {
    // In microseconds, since what meets a count of nanoseconds must lie before the year 2263.
    return TimestampConstant(nanos - now.nanos % kNanosPerMicro, TypeKind::kZonedTimestamp);
  }
  return Constant(FloorDivide(nanos, kNanosPerDay), {TypeKind::kDate});
}

// `list` in the type of the array beside it, which must be able to hold every value.
Expression ListLike(Subject array, std::span<const Literal> list) {
  std::vector<Value> elements;
  for (const Literal& item : list) {
    std::vector<Value> equal = ElementsEqualTo(array, {&item, 1});
    if (equal.empty() && !item.is_null()) {
      throw item.Fail(fmt::format("{} cannot hold this value", array.field.type.ToString()));
    }
    elements.push_back(item.is_null() ? Value() : std::move(equal.front()));
  }
  return ListConstant(elements, array.field.type);
}

std::string_view HintForPartOf(TypeKind kind) {
  if (kind == TypeKind::kString) return "; for JSON text use ->>";
  return kind == TypeKind::kArray ? "; for an ARRAY's elements use array_contains" : "";
}

}  // namespace

Binder::Term Binder::TermOf(const SyntaxNode& node, bool may_be_string) {
  if (node.kind < Kind::kParameter) return {.node = &node, .literal = Literal(scope_.sql, node)};
  if (node.kind == Kind::kParameter) return ParameterTerm(node);
  if (node.kind == Kind::kList) return ListTerm(node);
  try {
    if (node.kind <= Kind::kQuotedName) return NameTerm(node, may_be_string);
    if (node.kind == Kind::kMember || node.kind == Kind::kSubscript) return PartTerm(node);
    if (++operations_ > kMaxOperations) {
      throw Fail(node, "the filter exceeds the limit of 100,000 operations");
    }
    if (node.kind == Kind::kJson || node.kind == Kind::kJsonText) return JsonTerm(node);
    return node.is_condition() ? ConditionTerm(node) : OperationTerm(node);
  } catch (const ExpressionError& error) {
    throw Fail(node, DescribeFailure(SqlOf(node, /*as_operand=*/false), error));
  }
}

Binder::Term Binder::NameTerm(const SyntaxNode& node, bool may_be_string) const {
  const bool quoted = node.kind == Kind::kQuotedName;
  // A column of that name comes first.
  if (!quoted && IsAnyOf(node.text, {"current_date", "current_timestamp"}) &&
      std::ranges::none_of(scope_.schema.fields, [&](const Field& field) {
        return EqualsIgnoreCase(field.name, node.text);
      })) {
    return ComputedTerm(node, ClockValue(FindFunction(node.text)->kind, scope_.now));
  }
  try {
    return {.node = &node, .column = &scope_.schema.Resolve(NameIn(node), quoted)};
  } catch (const Error& error) {
    const bool starts_name = std::ranges::any_of(scope_.schema.fields, [&](const Field& field) {
      return field.name.starts_with(NameIn(node) + ".");
    });
    std::string_view hint = may_be_string ? " (a string takes single quotes)" : "";
    if (starts_name) hint = " (a name with a dot takes double quotes)";
    throw Fail(node, fmt::format("{}{}", error.what(), hint));
  }
}

Binder::Term Binder::ParameterTerm(const SyntaxNode& node) const {
  const std::size_t first = scope_.params.size();
  const Parameter& parameter = node.parameter < first ? scope_.params[node.parameter]
                                                      : scope_.more_params[node.parameter - first];
  const auto* list = std::get_if<ParameterList>(&parameter);
  if (list == nullptr)
    return {.node = &node, .literal = Literal(scope_.sql, node.offset, parameter)};
  if (list->items.size() > kMaxListValues) {
    throw Fail(node, "the list exceeds the limit of 1,000,000 values");
  }
  std::vector<Literal> items;
  items.reserve(list->items.size());
  for (const ListItem& item : list->items) items.emplace_back(scope_.sql, node.offset, item);
  return {.node = &node, .list = std::move(items)};
}

Binder::Term Binder::ListTerm(const SyntaxNode& node) {
  std::vector<Literal> items;
  items.reserve(node.children.size());
  for (const SyntaxNode& child : node.children) {
    items.push_back(LiteralOf(TermOf(child, /*may_be_string=*/true)));
  }
  return {.node = &node, .list = std::move(items)};
}

Binder::Term Binder::ConditionTerm(const SyntaxNode& node) {
  if (!outcomes_.contains(&node)) {
    if (++open_outcomes_ > kMaxNestedOutcomes) {
      throw Fail(node, "conditions that are used as values exceed the limit of 32 levels");
    }
    Predicate is_true = Bind(node, {.truth = true}).Finish();
    outcomes_[&node] = OutcomeOf(std::move(is_true), Bind(node, {.truth = false}).Finish());
    --open_outcomes_;
  }
  return ComputedTerm(node, outcomes_[&node]);
}

Binder::Term Binder::OperationTerm(const SyntaxNode& node) {
  std::vector<Term> arguments;
  for (const SyntaxNode& child : node.children) {
    arguments.push_back(TermOf(child, /*may_be_string=*/!arguments.empty()));
  }
  if (node.kind == Kind::kCast) return CastTerm(node, arguments[0]);
  if (node.kind == Kind::kCoalesce) return CoalesceTerm(node, std::move(arguments));
  if (std::ranges::any_of(arguments, &Term::is_untyped_null)) return NullTerm(node);
  return ComputedTerm(node, Compute(node, arguments));
}

Expression Binder::Compute(const SyntaxNode& node, std::span<const Term> arguments) const {
  if (arguments.empty()) return ClockValue(node.kind, scope_.now);
  if (node.kind == Kind::kArithmetic) {
    return Arithmetic(node.text.front(), ExpressionOf(arguments[0], &arguments[1]),
                      ExpressionOf(arguments[1], &arguments[0]));
  }
  const Expression value = ExpressionOf(arguments[0]);
  switch (node.kind) {
    case Kind::kNegate:
      return Negate(value);
    case Kind::kAbs:
      return Abs(value);
    case Kind::kLower:
      return Lower(value);
    case Kind::kUpper:
      return Upper(value);
    case Kind::kArrayLength:
      if (!value.type.is_list()) throw WrongType(arguments[0], "this function needs an ARRAY");
      [[fallthrough]];
    case Kind::kLength:
      return Length(value);
    case Kind::kInterval: {
      const Value amount = Cast(value, {TypeKind::kString}).ConstantValue();
      return ParseInterval(fmt::format("{} {}", std::get<std::string>(amount), node.text));
    }
    default:
      LAKESIFT_CHECK(node.kind == Kind::kRegexpLike);
      if (std::ranges::any_of(arguments, &Term::is_null)) return Constant({}, {TypeKind::kBoolean});
      return RegexpLike(value, LiteralOf(arguments[1]).AsString(),
                        arguments.size() > 2 ? LiteralOf(arguments[2]).AsString() : "");
  }
}

Binder::Term Binder::CastTerm(const SyntaxNode& node, const Term& value) const {
  if (EqualsIgnoreCase(node.text, "interval")) {
    if (value.is_null()) return NullTerm(node);
    return ComputedTerm(node, ParseInterval(LiteralOf(value).AsString()));
  }
  const std::optional<DataType> type = ParseCastType(node.text);
  if (!type) {
    throw ExpressionError(
        "the types are BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL(p, s), "
        "VARCHAR, VARBINARY, DATE, TIME, TIMESTAMP and TIMESTAMP(3), (6) or (9)");
  }
  // A literal is rounded to a floating-point type only once.
  const Term peer{.computed =
                      Constant({}, type->is_floating() ? *type : DataType{TypeKind::kString})};
  return ComputedTerm(
      node, Cast(value.is_untyped_null() ? *peer.computed : ExpressionOf(value, &peer), *type));
}

Binder::Term Binder::CoalesceTerm(const SyntaxNode& node, std::vector<Term> arguments) const {
  std::erase_if(arguments, std::mem_fn(&Term::is_untyped_null));
  if (arguments.empty()) return NullTerm(node);
  if (arguments.size() == 1 || arguments.front().list) return arguments.front();
  const auto typed = std::ranges::find_if_not(arguments, &Term::is_untyped);
  std::vector<Expression> values;
  for (const Term& argument : arguments) {
    if (argument.list && values.front().type.is_list()) {
      RequireArray(arguments.front(), node);
      const Field array{kComputedFieldId, SqlOf(*arguments.front().node), values.front().type};
      values.push_back(ListLike({array, values.front().source_type}, *argument.list));
    } else {
      values.push_back(ExpressionOf(argument, typed == arguments.end() ? nullptr : &*typed));
    }
  }
  return ComputedTerm(node, Coalesce(std::move(values)));
}

Binder::Term Binder::PartTerm(const SyntaxNode& node) {
  const Term whole = TermOf(node.children[0]);
  const SyntaxNode& part = node.children[1];
  const TypeKind kind = whole.type() != nullptr ? whole.type()->kind : TypeKind::kOther;
  if (whole.is_untyped_null()) return NullTerm(node);
  if (kind != TypeKind::kRow && kind != TypeKind::kMap) {
    throw WrongType(whole,
                    fmt::format("only a ROW has fields, and a MAP keys{}", HintForPartOf(kind)));
  }
  const Literal key = node.kind == Kind::kMember
                          ? Literal(scope_.sql, part.offset, Parameter(NameIn(part)))
                          : LiteralOf(TermOf(part, /*may_be_string=*/true));
  if (key.is_null()) return NullTerm(node);
  if (kind == TypeKind::kRow) return RowFieldTerm(node, whole, key, part.kind != Kind::kName);

  const Expression map = ExpressionOf(whole);
  if (!map.type.children[0].type.is_scalar()) throw WrongType(whole, "a key must be a scalar");
  const Field keys{kComputedFieldId, SqlOf(*whole.node), map.type};
  return ComputedTerm(node, MapValue(map, ElementsEqualTo({keys}, {&key, 1})));
}

Binder::Term Binder::RowFieldTerm(const SyntaxNode& node, const Term& row, const Literal& name,
                                  bool quoted) {
  const std::span<const Field> fields = row.type()->children;
  const std::string& spelling = name.AsString();
  const Field* field = nullptr;
  try {
    field = FindField(fields, spelling, quoted);
  } catch (const Error& ambiguity) {
    throw name.Fail(ambiguity.what());
  }
  if (field == nullptr) {
    std::string hint = SuggestField(spelling, fields);
    if (hint.empty()) hint = "; its fields are " + ListNames(fields);
    throw name.Fail(
        fmt::format(R"(unknown field "{:.200}" of "{}"{})", spelling, SqlOf(*row.node), hint));
  }
  if (row.column == nullptr) {
    return ComputedTerm(node, RowField(*row.computed, field - fields.data()));
  }
  if (!nested_columns_.contains(field)) nested_columns_[field] = NestedColumn(*row.column, *field);
  return {.node = &node, .column = &nested_columns_[field]};
}

// A chain of `->` is one path, so that the text is parsed once.
Binder::Term Binder::JsonTerm(const SyntaxNode& node) {
  std::vector<JsonStep> path;
  bool has_null = false;
  const SyntaxNode* subject = &node;
  do {
    const Term step = TermOf(subject->children[1], /*may_be_string=*/true);
    subject = &subject->children.front();
    if (LiteralOf(step).is_null()) {
      has_null = true;
      continue;
    }
    const Expression key = ExpressionOf(step);
    const Value value = key.ConstantValue();
    if (key.type.kind == TypeKind::kString) {
      const auto& name = std::get<std::string>(value);
      if (step.node->kind == Kind::kString && (name.starts_with("$.") || name.starts_with("$["))) {
        throw step.literal->Fail(
            "a JSON key is not a path; write doc -> 'a' ->> 'b', or give such a key as a "
            "parameter");
      }
      path.emplace_back(name);
    } else if (IsInteger(key.type.kind) && std::get<Int128>(value) >= 0) {
      path.emplace_back(static_cast<std::int64_t>(std::get<Int128>(value)));
    } else {
      throw step.literal->Fail("expected a JSON key, or a position in an array from 0");
    }
  } while (subject->kind == Kind::kJson);
  std::ranges::reverse(path);
  const Term json = TermOf(*subject);
  if (has_null || json.is_null()) return NullTerm(node);
  if (json.type() != nullptr && json.type()->kind != TypeKind::kString) {
    throw WrongType(json,
                    "-> and ->> need JSON text; a ROW's field is a.b, and a MAP's value m['k']");
  }
  return ComputedTerm(node,
                      JsonAt(ExpressionOf(json), std::move(path), node.kind == Kind::kJsonText));
}

Binder::Term Binder::NullTerm(const SyntaxNode& node) const {
  return {.node = &node, .literal = Literal(scope_.sql, node.offset, Parameter())};
}

Binder::Term Binder::ComputedTerm(const SyntaxNode& node, Expression value) const {
  if (value.is_constant() && !value.type.is_scalar()) return NullTerm(node);
  Term term{.node = &node};
  if (value.is_constant() && !value.is_interval)
    term.literal.emplace(scope_.sql, node.begin, value);
  term.computed = std::move(value);
  return term;
}

const Literal& Binder::LiteralOf(const Term& term) const {
  if (term.literal) return *term.literal;
  throw Fail(*term.node, fmt::format("expected a literal or a parameter, but found {}",
                                     term.list ? "a list" : Describe(term)));
}

Expression Binder::ExpressionOf(const Term& term, const Term* peer) const {
  if (term.computed) return *term.computed;
  RefuseBlob(term);
  if (term.column != nullptr)
    return ColumnValue(*term.column, scope_.source_types.Of(*term.column));
  if (term.list) {
    throw Fail(*term.node,
               "expected one value, but found a list; lists go with IN, array_has_any and "
               "array_has_all");
  }
  if (peer == nullptr || peer->type() == nullptr) return term.literal->ToExpression(nullptr);
  const Expression beside = ExpressionOf(*peer);
  return term.literal->ToExpression(&beside);
}

std::string Binder::SqlOf(const SyntaxNode& node, bool as_operand) const {
  std::string_view text = node.TextIn(scope_.sql);
  const bool is_long = text.size() > kMaxShownBytes;
  if (is_long) text = text.substr(0, PreviousCodePoint(text, kMaxShownBytes));
  const bool encloses = as_operand && node.is_condition();
  return fmt::format("{}{}{}{}", encloses ? "(" : "", text, is_long ? "..." : "",
                     encloses ? ")" : "");
}

std::string Binder::Describe(const Term& term) const {
  return DescribeField(term.column != nullptr ? *term.column
                                              : Field{kComputedFieldId, SqlOf(*term.node)});
}

void Binder::RefuseBlob(const Term& term) const {
  if (term.column != nullptr && HoldsBlobs(term.column->type))
    throw WrongType(term, "a blob can only be tested with IS NULL or IS NOT NULL");
}

Error Binder::WrongType(const Term& term, std::string_view need) const {
  std::string type = term.list ? "is a list" : "is a literal";
  if (term.type() != nullptr) {
    type = "has type " + (term.computed ? term.computed->TypeName() : term.type()->ToString());
  }
  return FilterError(scope_.sql, term.node->begin,
                     fmt::format("{} {}, but {}", Describe(term), type, need));
}

}  // namespace lakesift
