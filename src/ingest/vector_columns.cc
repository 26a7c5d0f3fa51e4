#include "ingest/vector_columns.h"

#include <arrow/array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "base/ascii.h"
#include "base/errors.h"
#include "base/text.h"
#include "ingest/base64_floats.h"
#include "ingest/column_names.h"
#include "ingest/input_rows.h"
#include "ingest/table_columns.h"
#include "ingest/user_file.h"

namespace lakesift::ingest {
namespace {

// How a column could hold vectors, the likeliest first.
enum class Shape : std::uint8_t {
  kFloats,  // Lists of float32 or float16.
  kDoubles,
  kIntegers,
  kNestedLists,  // [[1, 0]]
  kStringLists,  // ["0.9", "0.1"]
  kStrings,      // "[1.0, 0.0]"
  kNone,
};

Shape ShapeOf(const std::shared_ptr<arrow::DataType>& encoded) {
  const auto type = StoredType(encoded);
  if (IsStringType(*type)) return Shape::kStrings;
  if (!IsListType(*type)) return Shape::kNone;
  const auto item = StoredType(type->field(0)->type());
  if (item->id() == arrow::Type::DOUBLE) return Shape::kDoubles;
  if (arrow::is_floating(item->id())) return Shape::kFloats;
  if (arrow::is_integer(item->id())) return Shape::kIntegers;
  if (IsStringType(*item)) return Shape::kStringLists;
  return ShapeOf(item) <= Shape::kIntegers ? Shape::kNestedLists : Shape::kNone;
}

// What a text file's column is parsed into, to look at its first rows.
DataType SampleType(Shape shape) {
  if (shape == Shape::kIntegers) return VectorType();
  if (shape == Shape::kStrings) return {.kind = TypeKind::kString};
  if (shape == Shape::kStringLists) return ArrayOf({.kind = TypeKind::kString});
  const DataType numbers = ArrayOf({.kind = TypeKind::kDouble});
  return shape == Shape::kNestedLists ? ArrayOf(numbers) : numbers;
}

// Goes by the last word, so `title_vector`, `imageEmb` and `embedding_768` are, and `vector_ids`
// is not.
bool IsVectorName(std::string_view name) {
  if (EqualsIgnoreCase(name, "v")) return true;
  while (!name.empty() && !IsLetter(name.back())) name.remove_suffix(1);
  const auto is_lower = [](char c) { return c >= 'a' && c <= 'z'; };
  std::size_t start = name.size();
  for (; start > 0 && IsLetter(name[start - 1]); --start) {
    if (start < name.size() && is_lower(name[start - 1]) && !is_lower(name[start])) break;
  }
  return IsAnyOf(name.substr(start), {"embedding", "embeddings", "embed", "emb", "embs", "vector",
                                      "vectors", "vec", "vecs"});
}

// The vectors that the values convert to, or null.
ArrayPtr AsVectors(const ArrayPtr& values) {
  std::int64_t dimension = 0;
  try {
    ArrayPtr vectors = ConvertVectors(values, VectorType(), dimension, LargeIntegers::kRefuse);
    return dimension > 0 ? vectors : nullptr;
  } catch (const BadValue&) {
    return nullptr;
  }
}

// Blank text stands for NULL in a column of vectors.
ArrayPtr FirstValue(ArrayPtr values) {
  const bool is_text = IsStringType(*StoredType(values->type()));
  if (is_text) values = ConvertValues(values, {.kind = TypeKind::kBinary});
  for (std::int64_t row = 0; row < values->length(); ++row) {
    if (values->IsNull(row)) continue;
    if (!is_text) return values->Slice(row, 1);
    const std::string_view text = static_cast<const arrow::BinaryArray&>(*values).GetView(row);
    if (!Trim(text).empty()) return Check(values->Slice(row, 1)->View(arrow::utf8()), "a value");
  }
  return values->Slice(0, 0);
}

// Words, tokens and gene sequences can be base64 too. Their floats are scattered over all
// magnitudes, and the other rows of a short one seldom convert.
bool LooksLikeBase64Vectors(std::string_view first, const ArrayPtr& strings) {
  constexpr std::size_t kFewestFloats = 3;
  constexpr std::size_t kFloatsBeyondChance = 16;
  constexpr float kTiny = 1e-12F;  // Some models have a few components that are always smaller.
  const std::size_t count = CountBase64Floats(first);
  if (count < kFewestFloats) return false;
  const std::size_t tiny = std::ranges::count_if(
      ReadBase64Floats(first), [](float value) { return value != 0 && std::abs(value) < kTiny; });
  return tiny <= count / 8 && (count >= kFloatsBeyondChance || AsVectors(strings) != nullptr);
}

// Text such as "12" would convert too, as a vector of one number. The first value must convert.
bool StartsWithVectorText(const ArrayPtr& strings, bool has_vector_name) {
  const ArrayPtr first = FirstValue(strings);
  const std::string_view text = static_cast<const arrow::StringArray&>(*first).GetView(0);
  return text.find_first_of("[{") != std::string_view::npos ||
         (has_vector_name && LooksLikeBase64Vectors(text, strings));
}

// Whether text could be vectors in base64 or without brackets, rather than, say, a model's name.
bool CouldEncodeVectors(const ArrayPtr& strings) {
  const ArrayPtr first = FirstValue(strings);
  if (first->length() == 0) return true;
  const std::string_view text = Trim(static_cast<const arrow::StringArray&>(*first).GetView(0));
  const auto in_base64 = [](char c) {
    return IsLetter(c) || IsDigit(c) || c == '+' || c == '/' || c == '=';
  };
  constexpr std::size_t kBase64FloatChars = 8;
  constexpr std::size_t kLongestModelName = 100;
  if (text.size() > kLongestModelName) return true;
  if (text.size() >= kBase64FloatChars && text.size() % 4 == 0 &&
      std::ranges::all_of(text, in_base64)) {
    return true;
  }
  return text.find_first_of(", ") != std::string_view::npos && AsVectors(first) != nullptr;
}

bool HasFraction(const arrow::Array& vectors) {
  const arrow::ArrayData& items = *vectors.data()->child_data[0];
  return std::ranges::any_of(std::span(items.GetValues<float>(1), items.length),
                             [](float value) { return value != std::trunc(value); });
}

class VectorChooser {
 public:
  VectorChooser(const arrow::FieldVector& columns, const Input& sample)
      : columns_(columns), sample_(sample) {}

  Positions Choose(LargeIntegers large) const {
    const Positions lists = NumberLists(large);
    Positions candidates = lists;
    std::erase_if(candidates, [&](std::size_t i) { return !HasVectorName(i); });
    if (candidates.empty()) candidates = TextOrNestedVectors(/*by_name=*/true);
    if (candidates.empty() && !HasUnreadableVectors()) {
      candidates = lists.empty() ? TextOrNestedVectors(/*by_name=*/false) : lists;
    }
    DropWideIntegers(candidates);
    if (!NeedsChoice(candidates)) return candidates;
    DropRagged(candidates);
    if (!NeedsChoice(candidates)) return candidates;
    std::vector<std::string> names;
    for (const std::size_t i : candidates) names.push_back(Excerpt(columns_[i]->name()));
    throw InvalidArgument(
        "{}: the columns {} could each hold the vectors; name one with vector_column "
        "(--vector-column)",
        sample_.name, fmt::join(names, " and "));
  }

  // A table may have several vector columns. Other lists of float32 are taken for more of them
  // beside one of float32, or if their names say so.
  void AddFurtherFloats(Positions& chosen) const {
    const bool beside_floats = std::ranges::any_of(chosen, [&](std::size_t i) {
      return shape(i) == Shape::kFloats && ItemType(i)->id() == arrow::Type::FLOAT;
    });
    const Positions others = Select([&](std::size_t i) {
      return shape(i) == Shape::kFloats && std::ranges::count(chosen, i) == 0 &&
             (beside_floats || HasVectorName(i));
    });
    std::ranges::copy(KeepEqualLengths(others), std::back_inserter(chosen));
  }

  // The columns that hold vectors whatever others there are.
  Positions Evident() const {
    Positions found = NumberLists(LargeIntegers::kRefuse);
    std::erase_if(found, [&](std::size_t i) { return !HasVectorName(i); });
    if (found.empty()) found = TextOrNestedVectors(/*by_name=*/true);
    if (!found.empty()) return found;
    return KeepEqualLengths(Select([&](std::size_t i) { return shape(i) == Shape::kFloats; }));
  }

  bool HasCandidate() const {
    const Positions plain =
        Select([&](std::size_t i) { return HasVectorName(i) || shape(i) <= Shape::kIntegers; });
    return !plain.empty() || !TextOrNestedVectors(/*by_name=*/false).empty();
  }

 private:
  Shape shape(std::size_t i) const { return ShapeOf(columns_[i]->type()); }
  bool HasVectorName(std::size_t i) const { return IsVectorName(columns_[i]->name()); }
  std::shared_ptr<arrow::DataType> ItemType(std::size_t i) const {
    return StoredType(StoredType(columns_[i]->type())->field(0)->type());
  }

  Positions Select(const std::function<bool(std::size_t)>& passes) const {
    Positions found(columns_.size());
    std::iota(found.begin(), found.end(), 0);
    std::erase_if(found, std::not_fn(passes));
    return found;
  }

  // The candidates whose first rows pass, or all if there are no rows.
  Positions Keep(Positions candidates,
                 const std::function<bool(std::size_t, const ArrayPtr&)>& passes) const {
    if (candidates.empty()) return candidates;
    std::vector<Field> fields(columns_.size());
    Targets targets(columns_.size());
    for (const std::size_t i : candidates) {
      fields[i].type = SampleType(shape(i));
      targets[i] = &fields[i];
    }
    InputRows rows(sample_, targets);
    const auto batch = rows.Next();
    std::erase_if(candidates, [&](std::size_t i) {
      if (batch == nullptr) return shape(i) > Shape::kIntegers;
      return !passes(i, batch->column(static_cast<int>(i)));
    });
    return candidates;
  }

  Positions KeepEqualLengths(Positions candidates) const {
    return Keep(std::move(candidates),
                [](std::size_t, const ArrayPtr& lists) { return HasOneLength(lists); });
  }

  // Integers that float32 would round are more likely keys than components.
  Positions NumberLists(LargeIntegers large) const {
    const Positions integers = Select([&](std::size_t i) { return shape(i) == Shape::kIntegers; });
    const Positions small =
        Keep(integers, [](std::size_t, const ArrayPtr& lists) { return !HasLargeInteger(lists); });
    const Positions lists = Select([&](std::size_t i) {
      return shape(i) < Shape::kIntegers || std::ranges::count(small, i) > 0;
    });
    return lists.empty() && large == LargeIntegers::kRound ? integers : lists;
  }

  // Vectors in text, or in a matrix of one row. If `by_name`, only the first value must convert, so
  // that a later bad row is reported. Otherwise the whole sample must, and not look like ids.
  Positions TextOrNestedVectors(bool by_name) const {
    const Positions candidates = Select([&](std::size_t i) {
      return shape(i) > Shape::kIntegers && shape(i) != Shape::kNone && HasVectorName(i) == by_name;
    });
    return Keep(candidates, [&](std::size_t i, const ArrayPtr& values) {
      const ArrayPtr vectors = AsVectors(by_name ? FirstValue(values) : values);
      if (vectors == nullptr) return false;
      if (shape(i) == Shape::kStrings) return StartsWithVectorText(values, by_name);
      return by_name || shape(i) == Shape::kNestedLists || HasFraction(*vectors);
    });
  }

  // Whether a column is named like vectors and may hold them: in another encoding, or none yet. The
  // other lists are then coordinates or the like.
  bool HasUnreadableVectors() const {
    const Positions named = Select([&](std::size_t i) {
      return HasVectorName(i) && !arrow::is_primitive(StoredType(columns_[i]->type())->id());
    });
    const auto is_text = [&](std::size_t i) { return shape(i) == Shape::kStrings; };
    return !std::ranges::all_of(named, is_text) ||
           !Keep(named, [](std::size_t, const ArrayPtr& strings) {
              return CouldEncodeVectors(strings);
            }).empty();
  }

  // Quantized vectors have 8 bits, so beside float32 wider integers are tokens or labels.
  void DropWideIntegers(Positions& candidates) const {
    const auto is_floats = [&](std::size_t i) { return shape(i) == Shape::kFloats; };
    if (std::ranges::none_of(candidates, is_floats)) return;
    std::erase_if(candidates, [&](std::size_t i) {
      return shape(i) == Shape::kIntegers && ItemType(i)->bit_width() > 8;
    });
  }

  // Whether one candidate must be picked. Several lists of float32 are all stored as vectors.
  bool NeedsChoice(const Positions& candidates) const {
    return candidates.size() > 1 && std::ranges::any_of(candidates, [&](std::size_t i) {
             return shape(i) != Shape::kFloats;
           });
  }

  // Drops columns whose lists differ in length. One stays if its Shape ranks above that of every
  // column of equal lengths, since it may hold vectors with one bad row.
  void DropRagged(Positions& candidates) const {
    const Positions even = KeepEqualLengths(candidates);
    Shape likeliest = Shape::kNone;
    for (const std::size_t i : even) likeliest = std::min(likeliest, shape(i));
    std::erase_if(candidates, [&](std::size_t i) {
      return std::ranges::count(even, i) == 0 && shape(i) >= likeliest;
    });
  }

  const arrow::FieldVector& columns_;
  const Input& sample_;
};

}  // namespace

bool MayHaveVectorColumn(const Input& input) {
  return VectorChooser(input.columns, input).HasCandidate();
}

Positions FindNamedColumns(const Input& input, std::string_view names) {
  const std::vector<Field> fields = NamesOf(input.columns);
  Positions found;
  while (!names.empty()) {
    const std::size_t end =
        FindName(names, fields) != nullptr ? names.size() : std::min(names.find(','), names.size());
    const std::string_view name = end == names.size() ? names : Trim(names.substr(0, end));
    try {
      found.push_back(&MatchName(name, fields, "vector column") - fields.data());
    } catch (const BadValue& bad) {
      throw InvalidArgument("{}: {}", input.name, bad.what());
    }
    names = Trim(names.substr(std::min(end + 1, names.size())));
  }
  return found;
}

Positions FindVectorColumns(const arrow::FieldVector& columns, const Input& sample, Positions named,
                            LargeIntegers large) {
  const VectorChooser chooser(columns, sample);
  Positions chosen = named.empty() ? chooser.Choose(large) : std::move(named);
  chooser.AddFurtherFloats(chosen);
  return chosen;
}

bool IsFurtherVectorColumn(const Input& sample, std::size_t position) {
  arrow::FieldVector columns(sample.columns.size(), arrow::field("", arrow::null()));
  columns[position] = sample.columns[position];
  return !VectorChooser(columns, sample).Evident().empty();
}

}  // namespace lakesift::ingest
