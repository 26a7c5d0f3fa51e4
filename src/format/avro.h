// Avro container files. Reading follows the schema in the file's header.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "base/text.h"
#include "format/avro_schema.h"

namespace lakesift {

struct AvroValue;

// A field that lakesift does not know, kept so that it can be written again.
struct UnknownField {
  std::string name;
  std::string type;   // The JSON schema of the value, which is not a union.
  std::string value;  // Encoded.
};
using UnknownFields = std::vector<UnknownField>;

// One value of a file, valid while ReadAvro's callback runs. The accessors throw kCorrupt, naming
// the file and the field, if it has another type.
class AvroDatum {
 public:
  // A null `value` stands for a field that the file lacks.
  AvroDatum(AvroValue* value, std::string_view name, std::string_view path)
      : value_(value), name_(name), path_(path) {}

  bool is_null() const;
  std::int64_t Long() const;
  int Int() const;
  std::string Bytes() const;  // Of a string too.
  std::vector<AvroDatum> Items() const;

  // A record's field, which is null if the record has none of that name.
  AvroDatum operator[](std::string_view field) const;
  // A record's fields that are not null and that operator[] was not asked for.
  UnknownFields Unread() const;

  // Returns read(*this), or nothing if it is null.
  template <typename Read>
  auto IfPresent(const Read& read) const
      -> std::optional<std::invoke_result_t<Read, const AvroDatum&>> {
    if (is_null()) return std::nullopt;
    return std::invoke(read, *this);
  }

  // Returns read(item) for each item of an array.
  template <typename Read>
  auto Each(const Read& read) const {
    std::vector<std::invoke_result_t<Read, const AvroDatum&>> results;
    for (const AvroDatum& item : Items()) results.push_back(std::invoke(read, item));
    return results;
  }

  // "<path>: <field> <problem>".
  [[nodiscard]] Error Invalid(std::string_view problem) const;

 private:
  // Throws unless the value is of one of these kinds, which `noun` describes.
  AvroValue& Expect(std::initializer_list<AvroKind> kinds, std::string_view noun) const;

  AvroValue* value_;
  std::string_view name_;
  std::string_view path_;
};

// Calls `on_record` for each record of a whole file. Throws kCorrupt or kUnsupported, naming
// `path`.
void ReadAvro(ByteSpan bytes, std::string_view path,
              const std::function<void(const AvroDatum&)>& on_record);

// Builds a file, compressed with zstd. Its header holds a checksum of the blocks, which ReadAvro
// verifies and other readers ignore. The caller appends values in the order of its schema.
class AvroWriter {
 public:
  void Long(std::int64_t value);
  void Bytes(std::string_view value);
  void Encoded(std::string_view value) { block_ += value; }
  void EndRecord();

  // Returns the file.
  std::string Finish(std::string_view schema_json);

 private:
  void CloseBlock();

  std::string block_;
  std::int64_t block_records_ = 0;
  std::string sync_ = NewUuid().substr(0, kAvroSyncSize);
  std::string body_;  // The closed blocks.
};

// The unknown fields of all the records of one type in a file that is being written. They follow
// the known fields, and are null in the records that lack them.
class UnknownColumns {
 public:
  // Every record's fields are added before any is written. Throws kUnsupported if one name comes
  // with two types.
  void Add(const UnknownFields& fields);
  // What to append to the record's list of fields, with a leading comma.
  std::string SchemaJson() const;
  void Write(AvroWriter& out, const UnknownFields& fields) const;

 private:
  UnknownFields columns_;
};

}  // namespace lakesift
