#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "expr/fixture.h"

namespace lakesift {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

struct Letter {
  const char* text;
  int lower;  // Its position in kLetters.
};

// The Kelvin sign is three bytes long, and its lower case one.
constexpr std::array<Letter, 11> kLetters = {{{"a", 0},
                                              {"b", 1},
                                              {"A", 0},
                                              {"k", 3},
                                              {"\n", 4},
                                              {"%", 5},
                                              {"_", 6},
                                              {"é", 7},
                                              {"É", 7},
                                              {"\u212a", 3},
                                              {"😀", 10}}};
constexpr int kAnyText = -1;
constexpr int kAnyLetter = -2;

using Word = std::vector<int>;

bool ModelMatches(const int* text, const int* text_end, const int* pattern, const int* pattern_end,
                  bool fold) {
  if (pattern == pattern_end) return text == text_end;
  if (*pattern == kAnyText) {
    return ModelMatches(text, text_end, pattern + 1, pattern_end, fold) ||
           (text != text_end && ModelMatches(text + 1, text_end, pattern, pattern_end, fold));
  }
  if (text == text_end) return false;
  const bool same = *pattern == kAnyLetter || *pattern == *text ||
                    (fold && kLetters[*pattern].lower == kLetters[*text].lower);
  return same && ModelMatches(text + 1, text_end, pattern + 1, pattern_end, fold);
}

std::string Spell(const Word& word, bool as_pattern) {
  std::string text;
  for (const int letter : word) {
    if (letter < 0) {
      text += letter == kAnyText ? '%' : '_';
      continue;
    }
    const std::string_view spelling = kLetters[letter].text;
    if (as_pattern && (spelling == "%" || spelling == "_")) text += '!';
    text += spelling;
  }
  return text;
}

TEST(LikeTest, AgreesWithBacktrackingOnEveryTarget) {
  std::mt19937 random(5);
  for (int table = 0; table < 12; ++table) {
    const std::size_t letters = std::array<std::size_t, 3>{2, 5, kLetters.size()}[table % 3];
    const auto random_word = [&](std::size_t longest) {
      Word word(random() % (longest + 1));
      for (int& letter : word) letter = static_cast<int>(random() % letters);
      return word;
    };
    // The last tables cross the evaluator's blocks of rows and of bytes.
    const bool large = table >= 9;
    std::vector<std::optional<Word>> words(large ? 4500 : 200);
    std::vector<Value> values(3, std::string("ab"));
    for (std::optional<Word>& word : words) {
      if (random() % 10 != 0) word = random_word(random() % 20 == 0 ? 40 : 8);
      values.push_back(word ? Value(Spell(*word, false)) : Value());
    }
    const Columns columns = {{"s", MakeColumn("s", values)->Slice(3)}};
    for (int round = 0; round < (large ? 24 : 120); ++round) {
      Word pattern = random_word(7);
      if (round % 3 != 0) {
        for (int& letter : pattern) {
          if (random() % 3 == 0) letter = random() % 2 == 0 ? kAnyText : kAnyLetter;
        }
      }
      if (random() % 3 != 0) pattern.insert(pattern.begin(), kAnyText);
      if (random() % 3 != 0) pattern.push_back(kAnyText);
      const bool fold = round % 2 == 0;
      const bool negated = random() % 4 == 0;
      Rows expected;
      for (int row = 0; row < std::ssize(words); ++row) {
        const std::optional<Word>& word = words[row];
        if (word && ModelMatches(word->data(), word->data() + word->size(), pattern.data(),
                                 pattern.data() + pattern.size(), fold) != negated) {
          expected.push_back(row);
        }
      }
      const std::string sql = fmt::format("s {} {} '{}' ESCAPE '!'", negated ? "NOT" : "",
                                          fold ? "ILIKE" : "LIKE", Spell(pattern, true));
      const Predicate predicate = Parse(sql);
      ForEachSimdTarget([&] { EXPECT_EQ(Passing(predicate, columns), expected) << sql; });
      EXPECT_EQ(Passing(Parse(ToSql(predicate)), columns), expected) << sql;
      ASSERT_FALSE(HasFailure());
    }
  }
}

TEST(LikeTest, AMatchMayNotSpanRows) {
  std::vector<Value> values;
  for (int i = 0; i < 100; ++i) {
    values.insert(values.end(), {std::string("dle nee"), std::string(), Value()});
  }
  values.insert(values.end(), 100, std::string());
  values.emplace_back(std::string(5000, 'n') + "needle");
  ForEachSimdTarget([&] {
    EXPECT_THAT(Passing(Parse("contains(s, 'needle')"), {{"s", MakeColumn("s", values)}}),
                ElementsAre(400));
  });
}

TEST(LikeTest, ManyWildcardsDoNotBacktrack) {
  std::string pattern;
  for (int i = 0; i < 200; ++i) pattern += "%a_";
  const Columns columns = {{"s", MakeColumn("s", {"b" + std::string(100'000, 'a')})}};
  EXPECT_THAT(Passing(Parse("s LIKE ?", {pattern + "%b%"}), columns), IsEmpty());
  EXPECT_THAT(Passing(Parse("s LIKE ?", {pattern + "%"}), columns), ElementsAre(0));
}

TEST(LikeTest, StoredBytesNeedNotBeUtf8) {
  const Columns columns = {{"s", MakeColumn("s", {std::string("\x80\x80"
                                                              "A"),
                                                  std::string("a\xf0"), std::string("\xff")})}};
  EXPECT_THAT(Passing(Parse("s ILIKE '%a%'"), columns), ElementsAre(0, 1));
  EXPECT_THAT(Passing(Parse("s LIKE '%_'"), columns), ElementsAre(0, 1, 2));
}

}  // namespace
}  // namespace lakesift
