#include "expr/parser.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/errors.h"
#include "expr/keywords.h"
#include "expr/lexer.h"

namespace lakesift {
namespace {

using Kind = SyntaxNode::Kind;

// Bounds the stack of the parser, and of all that walks its tree.
constexpr int kMaxNesting = 256;
// An error quotes this much of a token.
constexpr std::size_t kMaxShownTokenBytes = 40;

// Takes `<>` and `!=` for `=`.
Comparison ComparisonOf(const Token& token) {
  if (token.kind == TokenKind::kNotEqual) return {.equal = true};
  return {token.text.starts_with('<'), token.text.ends_with('='), token.text.starts_with('>')};
}

std::optional<Kind> TemporalKindOf(const Token& token) {
  if (token.Is("date")) return Kind::kDate;
  if (token.Is("time")) return Kind::kTime;
  if (token.Is("timestamp") || token.Is("timestamptz")) return Kind::kTimestamp;
  return std::nullopt;
}

// Recursive descent, from the operators that bind the least to those that bind the most.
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
  Token Take() {
    taken_end_ = token_.offset + static_cast<std::uint32_t>(token_.text.size());
    return std::exchange(token_, std::exchange(next_, lexer_.Next()));
  }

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
    if (token_.text.size() > kMaxShownTokenBytes) return Fail(fmt::format("expected {}", what));
    return Fail(fmt::format("expected {}, but found {}", what, token_.text));
  }

  // Takes the token that opens one more level. The outermost call or list is not counted.
  void Enter(int& depth) {
    ++depth;
    if (std::max(parentheses_ + std::max(calls_ - 1, 0), negations_) > kMaxNesting) {
      throw Fail(fmt::format("nesting exceeds the limit of {} levels", kMaxNesting));
    }
    Take();
  }

  void Leave(int& depth, TokenKind closer, std::string_view what) {
    Expect(closer, what);
    --depth;
  }

  // A node that starts with the next token.
  SyntaxNode Start(Kind kind) const {
    return {.kind = kind, .offset = token_.offset, .begin = token_.offset};
  }

  // Makes `node`, which starts at `begin`, the first child of a new one, whose operator is next.
  void Wrap(SyntaxNode& node, Kind kind, std::uint32_t begin) const {
    std::vector<SyntaxNode> children;
    children.reserve(2);
    children.push_back(std::move(node));
    node = {.kind = kind, .offset = token_.offset, .begin = begin, .children = std::move(children)};
  }

  // Once all of the node's tokens have been taken.
  void Finish(SyntaxNode& node) const {
    node.end = taken_end_;
    for (const SyntaxNode& child : node.children) node.height = std::max(node.height, child.height);
    if (!node.children.empty() && !node.is_condition() && ++node.height > kMaxNesting) {
      throw FilterError(
          sql_, node.offset,
          fmt::format("the chain of operations exceeds the limit of {} levels", kMaxNesting));
    }
  }

  SyntaxNode ParseChain(Kind kind) {
    const std::string_view keyword = kind == Kind::kOr ? "or" : "and";
    const auto parse_term = [&] { return kind == Kind::kOr ? ParseChain(Kind::kAnd) : ParseNot(); };
    const std::uint32_t begin = token_.offset;
    SyntaxNode node = parse_term();
    if (token_.Is(keyword)) {
      Wrap(node, kind, begin);
      while (Accept(keyword)) node.children.push_back(parse_term());
      Finish(node);
    }
    return node;
  }

  SyntaxNode ParseNot() {
    const std::uint32_t begin = token_.offset;
    const int outer = negations_;
    while (token_.Is("not")) Enter(negations_);
    const std::uint32_t subject_begin = token_.offset;
    SyntaxNode node = ParseArithmetic(/*additive=*/true);
    ParseAfterSubject(node, subject_begin);
    if (token_.Is("is")) ParseIs(node, subject_begin);
    if ((negations_ - outer) % 2 == 1) {
      Wrap(node, Kind::kNot, begin);
      node.offset = begin;
      Finish(node);
    }
    negations_ = outer;
    return node;
  }

  void ParseIs(SyntaxNode& node, std::uint32_t begin) {
    Wrap(node, Kind::kIsNull, begin);
    Take();
    node.negated = Accept("not");
    if (Accept("distinct")) {
      if (!Accept("from")) throw Expected("FROM");
      node.kind = Kind::kIsDistinct;
      AddValue(node);
    } else if (token_.Is("true") || token_.Is("false")) {
      node.kind = Take().Is("true") ? Kind::kIsTrue : Kind::kIsFalse;
    } else if (!Accept("null")) {
      throw Expected("DISTINCT FROM, NULL, TRUE or FALSE");
    }
    Finish(node);
  }

  void AddValue(SyntaxNode& node) { node.children.push_back(ParseArithmetic(/*additive=*/true)); }

  // Leaves `node` as it is if no comparison follows.
  void ParseAfterSubject(SyntaxNode& node, std::uint32_t begin) {
    if (token_.kind == TokenKind::kComparison || token_.kind == TokenKind::kNotEqual) {
      Wrap(node, Kind::kCompare, begin);
      node.negated = token_.kind == TokenKind::kNotEqual;
      node.comparison = ComparisonOf(Take());
      AddValue(node);
      return Finish(node);
    }
    const bool negated = Accept("not");
    if (token_.Is("in")) {
      Wrap(node, Kind::kIn, begin);
      Take();
      ParseInList(node);
    } else if (token_.Is("between")) {
      Wrap(node, Kind::kBetween, begin);
      Take();
      AddValue(node);
      if (!Accept("and")) throw Expected("the AND of BETWEEN");
      AddValue(node);
    } else if (token_.Is("like") || token_.Is("ilike")) {
      Wrap(node, token_.Is("like") ? Kind::kLike : Kind::kILike, begin);
      Take();
      AddValue(node);
      if (Accept("escape")) AddValue(node);
    } else if (negated) {
      throw Expected("IN, BETWEEN, LIKE or ILIKE");
    } else {
      return;
    }
    node.negated = negated;
    Finish(node);
  }

  void ParseInList(SyntaxNode& node) {
    if (token_.kind == TokenKind::kParameter || token_.kind == TokenKind::kOpenBracket) {
      return node.children.push_back(ParsePrimary());
    }
    if (token_.kind != TokenKind::kOpen) throw Expected("\"(\" and a list of values");
    ParseItems(node, 1, kMaxListValues);
  }

  // Adds the children that stand between the next token, which opens a list, and its partner.
  void ParseItems(SyntaxNode& node, std::size_t fewest, std::size_t most) {
    const bool round = token_.kind == TokenKind::kOpen;
    const TokenKind closer = round ? TokenKind::kClose : TokenKind::kCloseBracket;
    Enter(calls_);
    std::size_t count = 0;
    for (bool more = most > 0 && (fewest > 0 || token_.kind != closer); more;) {
      if (count++ == kMaxListValues) {
        throw Fail(fmt::format("{} exceeds the limit of 1,000,000 values",
                               node.kind == Kind::kIn ? "IN" : "the list"));
      }
      node.children.push_back(ParseChain(Kind::kOr));
      more = (count < most || most == kMaxListValues) && Accept(TokenKind::kComma);
    }
    if (count < fewest) throw Expected("\",\" and a second argument");
    Leave(calls_, closer, !round ? R"("," or "]")" : count < most ? R"x("," or ")")x" : "\")\"");
  }

  // A chain of + and - if `additive`, and else of *, / and %.
  SyntaxNode ParseArithmetic(bool additive) {
    const auto parse_operand = [&] { return additive ? ParseArithmetic(false) : ParseSigned(); };
    const std::uint32_t begin = token_.offset;
    SyntaxNode node = parse_operand();
    while (additive ? token_.kind == TokenKind::kPlus || token_.kind == TokenKind::kMinus
                    : token_.kind == TokenKind::kMultiplicative) {
      Wrap(node, Kind::kArithmetic, begin);
      node.text = Take().text;
      node.children.push_back(parse_operand());
      Finish(node);
    }
    return node;
  }

  SyntaxNode ParseSigned() {
    const std::uint32_t begin = token_.offset;
    const bool negates = token_.kind == TokenKind::kMinus && next_.kind != TokenKind::kNumber;
    SyntaxNode node = negates ? ParseNegation() : ParsePrimary();
    while (ParseSuffix(node, begin)) Finish(node);
    return node;
  }

  SyntaxNode ParseNegation() {
    SyntaxNode node = Start(Kind::kNegate);
    Enter(calls_);
    node.children.push_back(ParseSigned());
    --calls_;
    Finish(node);
    return node;
  }

  // Returns false if none follows.
  bool ParseSuffix(SyntaxNode& node, std::uint32_t begin) {
    switch (token_.kind) {
      case TokenKind::kDot:
        Wrap(node, Kind::kMember, begin);
        Take();
        if (token_.kind != TokenKind::kWord && token_.kind != TokenKind::kQuotedName) {
          throw Expected("the name of a field");
        }
        node.children.push_back(
            TakeLeaf(Start(token_.kind == TokenKind::kWord ? Kind::kName : Kind::kQuotedName)));
        return true;
      case TokenKind::kOpenBracket:
        Wrap(node, Kind::kSubscript, begin);
        Enter(calls_);
        AddValue(node);
        Leave(calls_, TokenKind::kCloseBracket, "\"]\"");
        return true;
      case TokenKind::kArrow:
        Wrap(node, token_.text == "->" ? Kind::kJson : Kind::kJsonText, begin);
        Take();
        node.children.push_back(ParsePrimary());
        return true;
      case TokenKind::kDoubleColon:
        Wrap(node, Kind::kCast, begin);
        Take();
        node.text = ParseType();
        return true;
      default:
        return false;
    }
  }

  std::string_view ParseType() {
    const std::uint32_t begin = token_.offset;
    Expect(TokenKind::kWord, "a type");
    Accept("precision");
    if (Accept(TokenKind::kOpen)) {
      Expect(TokenKind::kNumber, "a number");
      if (Accept(TokenKind::kComma)) Expect(TokenKind::kNumber, "a number");
      Expect(TokenKind::kClose, "\")\"");
    }
    if (Accept("with") || Accept("without")) {
      Accept("local");
      if (!Accept("time") || !Accept("zone")) throw Expected("TIME ZONE");
    }
    return sql_.substr(begin, taken_end_ - begin);
  }

  // The next token is the leaf's last.
  SyntaxNode TakeLeaf(SyntaxNode node) {
    node.text = Take().text.substr(node.kind == Kind::kBinary ? 1 : 0);
    if (node.kind == Kind::kParameter) node.parameter = parameters_seen_++;
    Finish(node);
    return node;
  }

  SyntaxNode ParsePrimary() {
    if (token_.kind == TokenKind::kOpen) return ParseParenthesised();
    if (token_.kind == TokenKind::kOpenBracket) return ParseList();
    if (token_.kind == TokenKind::kWord && IsBareName(token_.text)) {
      if (token_.Is("array") && next_.kind == TokenKind::kOpenBracket) return ParseList();
      if (next_.kind == TokenKind::kOpen) return token_.Is("cast") ? ParseCast() : ParseCall();
      if (token_.Is("interval") &&
          (next_.kind == TokenKind::kString || next_.kind == TokenKind::kNumber ||
           next_.kind == TokenKind::kParameter)) {
        return ParseInterval();
      }
    }
    return ParseLeaf();
  }

  SyntaxNode ParseParenthesised() {
    Enter(parentheses_);
    SyntaxNode inner = ParseChain(Kind::kOr);
    Leave(parentheses_, TokenKind::kClose, "\")\"");
    return inner;
  }

  SyntaxNode ParseList() {
    SyntaxNode node = Start(Kind::kList);
    Accept("array");
    ParseItems(node, 0, kMaxListValues);
    Finish(node);
    return node;
  }

  SyntaxNode ParseCall() {
    const FunctionSyntax* function = FindFunction(token_.text);
    if (function == nullptr) {
      throw Fail(fmt::format("unsupported function call; {}", HintForFunction(token_.text)));
    }
    SyntaxNode node = Start(function->kind);
    node.text = Take().text;
    ParseItems(node, function->fewest_arguments, function->most_arguments);
    Finish(node);
    return node;
  }

  SyntaxNode ParseCast() {
    SyntaxNode node = Start(Kind::kCast);
    Take();
    Enter(calls_);
    node.children.push_back(ParseChain(Kind::kOr));
    if (!Accept("as")) throw Expected("AS and a type");
    node.text = ParseType();
    Leave(calls_, TokenKind::kClose, "\")\"");
    Finish(node);
    return node;
  }

  SyntaxNode ParseInterval() {
    SyntaxNode node = Start(Kind::kInterval);
    Take();
    node.children.push_back(ParseLeaf());
    if (token_.kind == TokenKind::kWord && FindIntervalUnit(token_.text)) node.text = Take().text;
    Finish(node);
    return node;
  }

  SyntaxNode ParseLeaf() {
    SyntaxNode node = Start(Kind::kNull);
    if (next_.kind == TokenKind::kNumber) {
      node.negated = Accept(TokenKind::kMinus);
      if (!node.negated) Accept(TokenKind::kPlus);
    }
    node.kind = ClassifyLeaf();
    return TakeLeaf(std::move(node));
  }

  // Leaves the leaf's last token to be taken.
  Kind ClassifyLeaf() {
    switch (token_.kind) {
      case TokenKind::kNumber:
        return Kind::kNumber;
      case TokenKind::kString:
        return Kind::kString;
      case TokenKind::kBinary:
        return Kind::kBinary;
      case TokenKind::kQuotedName:
        return Kind::kQuotedName;
      case TokenKind::kParameter:
        return Kind::kParameter;
      case TokenKind::kWord:
        return ClassifyWord();
      default:
        throw Expected("a column or a value");
    }
  }

  Kind ClassifyWord() {
    if (token_.Is("null")) return Kind::kNull;
    if (token_.Is("true") || token_.Is("false")) return Kind::kBoolean;
    if (!IsBareName(token_.text)) throw Expected("a column or a value");
    if (next_.kind == TokenKind::kString) {
      if (const std::optional<Kind> kind = TemporalKindOf(token_)) {
        Take();
        return *kind;
      }
    }
    return Kind::kName;
  }

  std::string_view sql_;
  std::size_t parameter_count_;
  Lexer lexer_;
  Token token_;
  Token next_;
  std::uint32_t taken_end_ = 0;
  std::uint32_t parameters_seen_ = 0;
  // The levels that are open.
  int parentheses_ = 0;
  int calls_ = 0;  // Lists, subscripts and minus signs too.
  int negations_ = 0;
};

}  // namespace

SyntaxNode ParseSyntax(std::string_view sql, std::size_t parameter_count) {
  return Parser(sql, parameter_count).ParseAll();
}

}  // namespace lakesift
