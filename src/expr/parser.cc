#include "expr/parser.h"

#include <array>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "expr/lexer.h"

namespace lakesift {
namespace {

using Kind = SyntaxNode::Kind;

// Limits on a filter. The first bounds the parser's stack, and the second its memory.
constexpr int kMaxNesting = 256;
constexpr std::size_t kMaxInValues = 1'000'000;
// An error quotes this much of a token.
constexpr std::size_t kMaxShownTokenBytes = 40;

constexpr Comparison kAtLeast{.equal = true, .greater = true};
constexpr Comparison kAtMost{.less = true, .equal = true};

constexpr std::array<std::pair<std::string_view, Kind>, 4> kFunctions = {{
    {"starts_with", Kind::kStartsWith},
    {"ends_with", Kind::kEndsWith},
    {"contains", Kind::kContains},
    {"array_contains", Kind::kArrayContains},
}};

// Takes `<>` and `!=` for `=`.
Comparison ComparisonOf(const Token& token) {
  if (token.kind == TokenKind::kNotEqual) return {.equal = true};
  return {token.text.starts_with('<'), token.text.ends_with('='), token.text.starts_with('>')};
}

std::optional<Operand::Kind> TemporalKindOf(const Token& token) {
  if (token.Is("date")) return Operand::Kind::kDate;
  if (token.Is("time")) return Operand::Kind::kTime;
  if (token.Is("timestamp") || token.Is("timestamptz")) return Operand::Kind::kTimestamp;
  return std::nullopt;
}

SyntaxNode CompareNode(const Operand& left, Comparison comparison, const Operand& right) {
  return {.kind = Kind::kCompare, .comparison = comparison, .operands = {left, right}};
}

// Recursive descent. Only parentheses recurse, and kMaxNesting bounds them.
class Parser {
 public:
  Parser(std::string_view sql, std::size_t parameter_count)
      : sql_(sql),
        parameter_count_(parameter_count),
        lexer_(sql),
        token_(lexer_.Next()),
        next_(lexer_.Next()) {}

  SyntaxNode ParseAll() {
    if (token_.kind == TokenKind::kEnd) throw InvalidArgument("invalid filter: it is empty");
    SyntaxNode root = ParseChain(Kind::kOr);
    if (token_.kind != TokenKind::kEnd) throw Expected("AND, OR or the end of the filter");
    if (parameters_seen_ != parameter_count_) {
      throw InvalidArgument("invalid filter: it has {} \"?\", but {} parameter(s) were given",
                            parameters_seen_, parameter_count_);
    }
    return root;
  }

 private:
  Token Take() { return std::exchange(token_, std::exchange(next_, lexer_.Next())); }

  bool Accept(TokenKind kind) {
    if (token_.kind != kind) return false;
    Take();
    return true;
  }

  bool Accept(std::string_view keyword) { return token_.Is(keyword) && Accept(TokenKind::kWord); }

  void Expect(TokenKind kind, std::string_view what) {
    if (!Accept(kind)) throw Expected(what);
  }

  Error Fail(std::string_view cause) const { return FilterError(sql_, token_.offset, cause); }

  Error Expected(std::string_view what) const {
    if (token_.kind == TokenKind::kEnd) {
      return Fail(fmt::format("expected {}, but the filter ends", what));
    }
    if (token_.kind == TokenKind::kPlus || token_.kind == TokenKind::kMinus ||
        token_.kind == TokenKind::kOtherArithmetic) {
      return Fail("arithmetic is not supported; compare a column with a literal");
    }
    if (token_.text.size() > kMaxShownTokenBytes) return Fail(fmt::format("expected {}", what));
    return Fail(fmt::format("expected {}, but found {}", what, token_.text));
  }

  // Takes the token that opens one more level.
  void Enter(int& depth) {
    if (++depth > kMaxNesting) {
      throw Fail(fmt::format("nesting exceeds the limit of {} levels", kMaxNesting));
    }
    Take();
  }

  void Close() {
    Expect(TokenKind::kClose, "\")\"");
    --parentheses_;
  }

  SyntaxNode ParseChain(Kind kind) {
    const std::string_view keyword = kind == Kind::kOr ? "or" : "and";
    const auto parse_term = [&] { return kind == Kind::kOr ? ParseChain(Kind::kAnd) : ParseNot(); };
    SyntaxNode first = parse_term();
    if (!token_.Is(keyword)) return first;
    SyntaxNode chain{.kind = kind};
    chain.children.reserve(4);
    chain.children.push_back(std::move(first));
    while (Accept(keyword)) chain.children.push_back(parse_term());
    return chain;
  }

  SyntaxNode ParseNot() {
    const int outer = negations_;
    while (token_.Is("not")) Enter(negations_);
    SyntaxNode node = ParseTruthTest();
    if ((negations_ - outer) % 2 == 1) node.negated = !node.negated;
    negations_ = outer;
    return node;
  }

  SyntaxNode ParseTruthTest() {
    SyntaxNode node = ParseCondition();
    if (!Accept("is")) return node;
    const bool negated = Accept("not");
    const bool is_operand = node.kind == Kind::kBareOperand && !node.negated;
    if (is_operand && Accept("null")) {
      return {.kind = Kind::kIsNull, .negated = negated, .operands = std::move(node.operands)};
    }
    SyntaxNode test{.kind = token_.Is("true") ? Kind::kIsTrue : Kind::kIsFalse, .negated = negated};
    if (!Accept("true") && !Accept("false")) {
      throw Expected(is_operand ? "NULL, TRUE or FALSE" : "TRUE or FALSE");
    }
    test.children.push_back(std::move(node));
    return test;
  }

  SyntaxNode ParseCondition() {
    if (token_.kind == TokenKind::kOpen) {
      Enter(parentheses_);
      SyntaxNode inner = ParseChain(Kind::kOr);
      Close();
      if (inner.kind != Kind::kBareOperand || inner.negated) return inner;
      return ParseAfterSubject(inner.operands.front());
    }
    if (next_.kind == TokenKind::kOpen) {
      for (const auto& [name, kind] : kFunctions) {
        if (Accept(name)) return ParseArguments(kind);
      }
    }
    return ParseAfterSubject(ParseOperand());
  }

  SyntaxNode ParseArguments(Kind kind) {
    Take();
    const Operand subject = ParseOperand();
    Expect(TokenKind::kComma, "\",\" and a second argument");
    const Operand argument = ParseOperand();
    Expect(TokenKind::kClose, "\")\"");
    return {.kind = kind, .operands = {subject, argument}};
  }

  SyntaxNode ParseAfterSubject(const Operand& subject) {
    if (token_.kind == TokenKind::kComparison || token_.kind == TokenKind::kNotEqual) {
      const Token symbol = Take();
      SyntaxNode node = CompareNode(subject, ComparisonOf(symbol), ParseOperand());
      node.negated = symbol.kind == TokenKind::kNotEqual;
      return node;
    }
    SyntaxNode node{.negated = Accept("not")};
    if (Accept("in")) {
      node.kind = Kind::kIn;
      node.operands = ParseList(subject);
    } else if (Accept("between")) {
      node.kind = Kind::kAnd;
      node.children.reserve(2);
      node.children.push_back(CompareNode(subject, kAtLeast, ParseOperand()));
      if (!Accept("and")) throw Expected("the AND of BETWEEN");
      node.children.push_back(CompareNode(subject, kAtMost, ParseOperand()));
    } else if (token_.Is("like") || token_.Is("ilike")) {
      node.kind = Take().Is("like") ? Kind::kLike : Kind::kILike;
      node.operands = {subject, ParseOperand()};
      if (Accept("escape")) node.operands.push_back(ParseOperand());
    } else if (node.negated) {
      throw Expected("IN, BETWEEN, LIKE or ILIKE");
    } else {
      node.kind = Kind::kBareOperand;
      node.operands = {subject};
    }
    return node;
  }

  std::vector<Operand> ParseList(const Operand& subject) {
    Expect(TokenKind::kOpen, "\"(\" and a list of values");
    std::vector<Operand> operands;
    operands.reserve(8);
    operands.push_back(subject);
    do {
      if (operands.size() > kMaxInValues) throw Fail("IN exceeds the limit of 1,000,000 values");
      operands.push_back(ParseOperand());
    } while (Accept(TokenKind::kComma));
    Expect(TokenKind::kClose, "\",\" or \")\"");
    return operands;
  }

  Operand ParseOperand() {
    const int outer = parentheses_;
    while (token_.kind == TokenKind::kOpen) Enter(parentheses_);
    Operand operand{.offset = token_.offset};
    if (next_.kind == TokenKind::kNumber) {
      operand.negative = Accept(TokenKind::kMinus);
      if (!operand.negative) Accept(TokenKind::kPlus);
    }
    operand.kind = ClassifyOperand();
    if (operand.kind == Operand::Kind::kParameter) operand.parameter = parameters_seen_++;
    operand.text = Take().text.substr(operand.kind == Operand::Kind::kBinary ? 1 : 0);
    while (parentheses_ > outer) Close();
    return operand;
  }

  // Leaves the operand's last token to be taken.
  Operand::Kind ClassifyOperand() {
    switch (token_.kind) {
      case TokenKind::kNumber:
        return Operand::Kind::kNumber;
      case TokenKind::kString:
        return Operand::Kind::kString;
      case TokenKind::kBinary:
        return Operand::Kind::kBinary;
      case TokenKind::kQuotedName:
        return Operand::Kind::kQuotedName;
      case TokenKind::kParameter:
        return Operand::Kind::kParameter;
      case TokenKind::kWord:
        return ClassifyWord();
      default:
        throw Expected("a column or a value");
    }
  }

  Operand::Kind ClassifyWord() {
    if (token_.Is("null")) return Operand::Kind::kNull;
    if (token_.Is("true") || token_.Is("false")) return Operand::Kind::kBoolean;
    if (!IsBareName(token_.text)) throw Expected("a column or a value");
    if (next_.kind == TokenKind::kOpen) {
      throw Fail(
          "unsupported function call; starts_with, ends_with, contains and array_contains can "
          "each stand as a condition");
    }
    if (next_.kind == TokenKind::kString) {
      if (const std::optional<Operand::Kind> kind = TemporalKindOf(token_)) {
        Take();
        return *kind;
      }
    }
    return Operand::Kind::kName;
  }

  std::string_view sql_;
  std::size_t parameter_count_;
  Lexer lexer_;
  Token token_;
  Token next_;
  std::uint32_t parameters_seen_ = 0;
  int parentheses_ = 0;
  int negations_ = 0;
};

}  // namespace

SyntaxNode ParseSyntax(std::string_view sql, std::size_t parameter_count) {
  return Parser(sql, parameter_count).ParseAll();
}

}  // namespace lakesift
