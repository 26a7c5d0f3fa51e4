#include "format/partition.h"

#include <algorithm>
#include <bit>
#include <cstdint>

#include "base/errors.h"
#include "format/binary_row.h"
#include "types/units.h"
#include "types/value_text.h"

namespace lakesift {
namespace {

enum class Speller : std::uint8_t {
  kJavaLegacy,  // partition.legacy-name = true: Object.toString().
  kJavaCast,    // partition.legacy-name = false: CAST(... AS STRING).
  kPython,      // pypaimon before 2.1: str(), without escapes.
};

std::string ClockText(std::int64_t nanos, const DataType& type, Speller speller) {
  const std::int64_t seconds = nanos / kNanosPerSecond;
  std::string text = fmt::format("{:02}:{:02}", seconds / 3600, seconds / 60 % 60);
  std::string fraction = fmt::format("{:09}", nanos % kNanosPerSecond);
  std::size_t digits = fraction.find_last_not_of('0') + 1;
  const auto precision = static_cast<std::size_t>(type.precision);
  if (speller == Speller::kJavaLegacy) {
    if (digits == 0 && seconds % 60 == 0) return text;
    digits = (digits + 2) / 3 * 3;
  } else if (speller == Speller::kPython) {
    digits = digits == 0 ? 0 : 6;
  } else if (type.kind == TypeKind::kTime) {
    digits = std::min(precision, std::max<std::size_t>(digits, 1));
  } else {
    digits = std::max(digits, precision);
  }
  fraction.resize(digits);
  return fmt::format("{}:{:02}{}{}", text, seconds % 60, digits > 0 ? "." : "", fraction);
}

// ISO 8601 gives a year four digits or more, and a sign if it is not from 0 to 9999.
std::string IsoDateText(Int128 days) {
  constexpr std::size_t kUsualSize = 10;
  std::string text = DateText(days);
  if (text.starts_with('-')) return text.size() == kUsualSize ? text.insert(1, "0") : text;
  return text.size() == kUsualSize ? text : "+" + text;
}

std::string TimestampText(Int128 nanos, const DataType& type, Speller speller) {
  const Int128 days = FloorDivide(nanos, kNanosPerDay);
  const bool has_offset = speller == Speller::kPython && type.kind == TypeKind::kZonedTimestamp;
  return fmt::format(
      "{}{}{}", speller == Speller::kJavaLegacy ? IsoDateText(days) + 'T' : DateText(days) + ' ',
      ClockText(static_cast<std::int64_t>(nanos - days * kNanosPerDay), type, speller),
      has_offset ? "+00:00" : "");
}

std::string FloatText(double value, const DataType& type, Speller speller) {
  if (speller != Speller::kPython) return JavaRealText(value, type);
  const std::string text = fmt::format("{}", value);
  return text.find_first_of(".en") == std::string::npos ? text + ".0" : text;
}

// Empty for NULL.
std::string ValueText(const Value& value, const DataType& type, Speller speller) {
  if (IsNull(value)) return "";
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  if (const auto* number = std::get_if<double>(&value)) return FloatText(*number, type, speller);
  const Int128 integer = std::get<Int128>(value);
  switch (type.kind) {
    case TypeKind::kBoolean:
      if (speller == Speller::kPython) return integer != 0 ? "True" : "False";
      return integer != 0 ? "true" : "false";
    case TypeKind::kDecimal:
      return ToSqlLiteral(value, type);
    case TypeKind::kDate:
      if (speller == Speller::kJavaLegacy) break;
      return DateText(integer);
    case TypeKind::kTime:
      if (speller == Speller::kJavaLegacy) break;
      return ClockText(static_cast<std::int64_t>(integer) * kNanosPerMilli, type, speller);
    case TypeKind::kTimestamp:
    case TypeKind::kZonedTimestamp:
      return TimestampText(integer, type, speller);
    default:
      break;
  }
  return fmt::format("{}", integer);
}

// By Java's Character.isWhitespace, or by Python's str.isspace, which adds the no-break spaces.
bool IsBlank(std::string_view text, Speller speller) {
  static constexpr std::string_view kJavaSpaces =
      " \t\n\v\f\r\x1C\x1D\x1E\x1F\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2008\u2009"
      "\u200A\u2028\u2029\u205F\u3000";
  static constexpr std::string_view kPythonSpaces = "\u0085\u00A0\u2007\u202F";
  while (!text.empty()) {
    const auto lead = static_cast<unsigned char>(text[0]);
    const std::size_t size = lead < 0x80 ? 1 : static_cast<std::size_t>(std::countl_one(lead));
    const std::string_view character = text.substr(0, size);
    if (kJavaSpaces.find(character) == std::string_view::npos &&
        (speller != Speller::kPython || kPythonSpaces.find(character) == std::string_view::npos)) {
      return false;
    }
    text.remove_prefix(character.size());
  }
  return true;
}

std::string Escaped(std::string_view text, Speller speller) {
  if (speller == Speller::kPython) return std::string(text);
  constexpr std::string_view kSpecial = "\"#%'*/:=?\\{}[]^\x7F";
  std::string escaped;
  for (const char c : text) {
    if (static_cast<unsigned char>(c) < 0x20 || kSpecial.find(c) != std::string_view::npos) {
      escaped += fmt::format("%{:02X}", static_cast<int>(c));
    } else {
      escaped += c;
    }
  }
  return escaped;
}

bool StaysInside(const std::string& folder) {
  return !folder.starts_with('/') && ("/" + folder + "/").find("/../") == std::string::npos &&
         folder.find('\0') == std::string::npos;
}

std::string PartitionText(const Schema& schema, const std::string& key, const Value& value,
                          Speller speller) {
  std::string text = ValueText(value, schema.FindByName(key)->type, speller);
  if (!IsBlank(text, speller)) return text;
  return std::string(schema.Option("partition.default-name").value_or("__DEFAULT_PARTITION__"));
}

std::string Spell(const Schema& schema, std::span<const Value> values, int bucket,
                  Speller speller) {
  std::string folder = DataFolder(schema);
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string& key = schema.partition_keys[i];
    const std::string text = PartitionText(schema, key, values[i], speller);
    folder += fmt::format("{}={}/", Escaped(key, speller), Escaped(text, speller));
  }
  return fmt::format("{}bucket-{}", folder, bucket);
}

Speller JavaSpeller(const Schema& schema) {
  return schema.BoolOption("partition.legacy-name", true) ? Speller::kJavaLegacy
                                                          : Speller::kJavaCast;
}

bool IsPortable(const Schema& schema, const DataType& type) {
  return type.is_scalar() && !type.is_floating() && type.kind != TypeKind::kBinary &&
         (type.kind != TypeKind::kZonedTimestamp || JavaSpeller(schema) != Speller::kJavaCast);
}

}  // namespace

std::vector<DataType> PartitionTypes(const Schema& schema) {
  std::vector<DataType> types;
  for (const std::string& key : schema.partition_keys) {
    const Field* field = schema.FindByName(key);
    LAKESIFT_CHECK(field != nullptr);
    if (!field->type.is_scalar()) {
      throw Unsupported("partitions by \"{}\", of type {}, are not supported", key,
                        field->type.ToString());
    }
    types.push_back(field->type);
  }
  return types;
}

std::weak_ordering ComparePartitions(std::span<const Value> a, std::span<const Value> b) {
  return std::lexicographical_compare_three_way(a.begin(), a.end(), b.begin(), b.end(), Compare);
}

std::string EncodePartition(const Schema& schema, std::span<const Value> values) {
  return EncodeBinaryRow(values, PartitionTypes(schema));
}

std::vector<Value> DecodePartition(const Schema& schema, std::string_view bytes,
                                   std::string_view path) {
  const BinaryRow row(bytes, path);
  const std::vector<DataType> types = PartitionTypes(schema);
  if (row.size() != types.size()) {
    throw Corrupt("{}: a partition has {} values for {} keys", path, row.size(), types.size());
  }
  std::vector<Value> values;
  values.reserve(types.size());
  for (const DataType& type : types) values.push_back(row.Get(values.size(), type));
  return values;
}

void CheckPortablePartitions(const Schema& schema) {
  for (const std::string& key : schema.partition_keys) {
    const DataType& type = schema.FindByName(key)->type;
    if (!IsPortable(schema, type)) {
      throw Unsupported(
          "cannot write partitions by \"{}\": Paimon's engines do not agree on folder names for {}",
          key, type.ToString());
    }
  }
}

bool HasPredictableFolders(const Schema& schema) {
  return std::ranges::all_of(PartitionTypes(schema),
                             [&](const DataType& type) { return IsPortable(schema, type); });
}

std::string DataFolder(const Schema& schema) {
  std::string folder(schema.Option("data-file.path-directory").value_or(""));
  if (!StaysInside(folder) || folder.find(":/") != std::string::npos) {
    throw Unsupported("data-file.path-directory = {:?} is outside the table's folder", folder);
  }
  if (!folder.empty() && !folder.ends_with('/')) folder += '/';
  return folder;
}

std::map<std::string, std::string> PartitionSpec(const Schema& schema,
                                                 std::span<const Value> values) {
  std::map<std::string, std::string> spec;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const std::string& key = schema.partition_keys[i];
    spec[key] = PartitionText(schema, key, values[i], JavaSpeller(schema));
  }
  return spec;
}

std::string BucketFolder(const Schema& schema, std::span<const Value> values) {
  return Spell(schema, values, 0, JavaSpeller(schema));
}

std::vector<std::string> BucketFolderSpellings(const Schema& schema, std::span<const Value> values,
                                               int bucket) {
  std::vector<std::string> folders = {Spell(schema, values, bucket, JavaSpeller(schema))};
  std::string python = Spell(schema, values, bucket, Speller::kPython);
  if (python != folders[0] && StaysInside(python)) folders.push_back(std::move(python));
  return folders;
}

}  // namespace lakesift
