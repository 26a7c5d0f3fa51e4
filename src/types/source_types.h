// The types that imported columns had, where Paimon has none that keeps their meaning. A table
// option records them, which other engines ignore.
#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "types/schema.h"

namespace lakesift {

// Of a field or, if that is an array, of its elements.
enum class SourceType : std::uint8_t {
  kNone,
  kUuid,     // Stored as its canonical text.
  kFloat16,  // Stored exactly, in a wider type.
  kFloat32,  // The same, in a list that ARRAY<FLOAT> would have made a vector.
  kNull,     // The data had no values, so STRING is only a stand-in.
};

// Its value is such as "2:uuid,5:float16". Field ids, unlike names, survive a rename.
inline constexpr const char* kSourceTypesOption = "lakesift.source-types";

class SourceTypes {
 public:
  SourceTypes() = default;
  // Ignores the entries that it does not know.
  explicit SourceTypes(const Schema& schema);

  SourceType Of(const Field& field) const;
  void Set(const Field& field, SourceType type) { by_field_id_[field.id] = type; }
  // The option's value, which is empty if there is nothing to record.
  std::string ToString() const;

 private:
  std::map<std::int64_t, SourceType> by_field_id_;
};

}  // namespace lakesift
