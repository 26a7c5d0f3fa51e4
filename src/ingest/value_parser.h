#pragma once

#include <arrow/type_fwd.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/profile.h"
#include "ingest/record.h"
#include "ingest/scalar_text.h"
#include "types/schema.h"

namespace lakesift::ingest {

// Parses the values of a text file into their columns' types.
class ValueParser {
 public:
  explicit ValueParser(const Spelling& spelling) : spelling_(spelling) {}

  // What a value is parsed into. `builder` has the ToArrowType of `type`.
  struct Column {
    const DataType& type;
    const Profile& profile;
    arrow::ArrayBuilder& builder;
  };

  // Throws BadValue for a value that does not fit or has two readings.
  void Append(const Record& record, const Node& node, const Column& column);

 private:
  void AppendArray(const Record& record, const Node& array, const Column& column);
  void AppendRow(const Record& record, const Node& object, const Column& column);
  void AppendMap(const Record& record, const Node& object, const Column& column);
  void AppendListText(std::string_view text, const Column& column);
  void AppendScalar(std::string_view text, const Column& column) const;

  // These choose between the readings of an ambiguous text, such as 1,234 or 01/02/2024, by the
  // options, the column and the file. The number is returned as C writes it.
  std::string ResolveNumber(std::string_view text, const Column& column) const;
  DateTime ResolveDateTime(std::string_view text, const Column& column) const;

  Spelling spelling_;
  std::vector<std::string_view> items_;
};

// An array of the one value that a lone cell spells. Throws BadValue.
std::shared_ptr<arrow::Array> ParseCell(const std::string& text, const DataType& type,
                                        const Spelling& spelling);

}  // namespace lakesift::ingest
