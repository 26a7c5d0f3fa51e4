#include "catalog/table_name.h"

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "format/manifest.h"

namespace lakesift {
namespace {

constexpr std::string_view kBranchMark = "$branch_";

// As in Paimon, a name without backticks is split at its first dot only.
std::vector<std::string> SplitAtDots(std::string_view text) {
  const auto backticks = std::ranges::count(text, '`');
  if (backticks % 2 != 0) return {};
  std::vector<std::string> parts(1);
  for (bool is_quoted = false; const char c : text) {
    if (c == '`') {
      is_quoted = !is_quoted;
    } else if (c == '.' && !is_quoted && (backticks > 0 || parts.size() == 1)) {
      parts.emplace_back();
    } else {
      parts.back() += c;
    }
  }
  return parts;
}

bool IsValidPart(const std::string& part) { return !Trim(part).empty() && IsPlainFileName(part); }

}  // namespace

TableName TableName::Parse(std::string_view text, const std::optional<std::string>& branch) {
  const std::vector<std::string> parts = SplitAtDots(text);
  // The text is not repeated, since it may be a URI with a password.
  if (parts.size() != 2 || !std::ranges::all_of(parts, IsValidPart)) {
    throw InvalidArgument("with a catalog, give the table's name as database.table, not a path");
  }
  const std::size_t mark = parts[1].find(kBranchMark);
  TableName name{.database = parts[0], .table = parts[1].substr(0, mark)};
  if (mark != std::string::npos) {
    name.branch = parts[1].substr(mark + kBranchMark.size());
    if (branch && *branch != name.branch) {
      throw InvalidArgument("{:?} names another branch than {:?}", text, *branch);
    }
  } else if (branch) {
    name.branch = *branch;
  }
  if (!IsValidPart(name.table) || (name.table + name.branch).find('$') != std::string::npos) {
    throw InvalidArgument("{:?} is not a table's name; system tables cannot be opened", text);
  }
  if (!IsValidPart(name.branch) || name.branch.find('`') != std::string::npos) {
    throw InvalidArgument("{:?} is not a valid branch name", name.branch);
  }
  return name;
}

std::string TableName::Object() const {
  return branch == "main" ? table : fmt::format("{}{}{}", table, kBranchMark, branch);
}

std::string TableName::ToString() const {
  return database.find('.') == std::string::npos ? fmt::format("{}.{}", database, Object())
                                                 : fmt::format("`{}`.`{}`", database, Object());
}

}  // namespace lakesift
