#include "indexing/tokenizer_choice.h"

#include <algorithm>
#include <map>
#include <span>
#include <string_view>

#include "base/errors.h"
#include "text/text_archive.h"
#include "text/text_writer.h"

namespace lakesift {
namespace {

// The rows of the column's full-text files, by the options in their headers.
std::map<OptionMap, RowSet> RowsByTokenizer(const TableSnapshot& snapshot, const Field& field,
                                            Context& context) {
  // An entry's metadata has the options that its build was given, so one header serves all like it.
  std::map<std::string_view, OptionMap> by_meta;
  std::map<OptionMap, RowSet> rows;
  for (const IndexFile& index : snapshot.IndexesOf(field)) {
    if (index.kind != kTextIndexKind || !(index.set_aside_reason.empty() || index.is_stale()))
      continue;
    const auto [known, is_new] = by_meta.try_emplace(index.meta);
    if (is_new) known->second = TextHeader::Read(index.file, context).options.values;
    rows[known->second].Add(index.rows);
  }
  return rows;
}

struct IndexVersion {
  static constexpr bool kProtected = true;

  static std::size_t bytes() { return 0; }

  bool is_other = false;
};

}  // namespace

std::vector<std::string> TextOptionKeys() {
  std::vector<std::string> keys;
  for (const auto& [key, value] : HeaderFor({}).options.ToPaimon()) keys.push_back(key);
  return keys;
}

std::optional<TextOptions> ExistingTokenizer(const TableSnapshot& snapshot, const Field& field,
                                             Context& context) {
  const std::map<OptionMap, RowSet> rows = RowsByTokenizer(snapshot, field, context);
  if (rows.empty()) return std::nullopt;
  TextOptions options{std::ranges::max_element(rows, {}, [](const auto& entry) {
                        return entry.second.size();
                      })->first};
  const OptionMap defaults = HeaderFor({}).options.values;
  std::erase_if(options.values,
                [&](const auto& option) { return std::ranges::count(defaults, option) > 0; });
  return options;
}

RowSet RowsOfOtherTokenizers(const TableSnapshot& snapshot, const Field& field,
                             const TextOptions& options, Context& context) {
  const OptionMap wanted = HeaderFor(options).options.values;
  RowSet others;
  for (const auto& [found, rows] : RowsByTokenizer(snapshot, field, context)) {
    if (found != wanted) others |= rows;
  }
  return others;
}

bool HasTextIndexOfOtherVersion(const TableSnapshot& snapshot, const Field& field) {
  const std::span<const IndexFile> indexes = snapshot.IndexesOf(field);
  const auto first = std::ranges::find(indexes, kTextIndexKind, &IndexFile::kind);
  if (first == indexes.end()) return false;
  TextLibrary::Get();  // Its absence must not pass for a later format below.
  const auto compare = [&] {
    Context context;
    return IndexVersion{TextHeader::Read(first->file, context).tantivy_version !=
                        HeaderFor({}).tantivy_version};
  };
  try {
    return Cache::Global().GetOrLoad<IndexVersion>({first->file.id()}, compare)->is_other;
  } catch (const Error& error) {
    // That is a later format. A build meets any other error again, and `info` need not.
    return error.kind() == ErrorKind::kUnsupported;
  }
}

}  // namespace lakesift
