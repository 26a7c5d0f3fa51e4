#include "format/avro_schema.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/byte_reader.h"
#include "format/json.h"

namespace lakesift {
namespace {

// In the order of AvroKind.
constexpr std::array<std::string_view, 13> kKindNames = {
    "null",   "boolean", "int",  "long",  "float", "double", "bytes",
    "string", "record",  "enum", "array", "map",   "fixed"};

// References are expanded, so a short schema could otherwise describe a huge or deep type.
constexpr int kMaxTypes = 2000;
constexpr int kMaxDepth = 32;

// References may leave out the namespace.
std::string ShortName(const std::string& name) { return name.substr(name.rfind('.') + 1); }

class SchemaParser {
 public:
  explicit SchemaParser(std::string_view path) : path_(path) {}

  AvroType Parse(const Json& json, int depth) {
    if (++types_ > kMaxTypes || depth > kMaxDepth) {
      throw Corrupt("{}: its Avro schema is recursive or too large", path_);
    }
    AvroType type;
    if (json.is_array()) {
      type.kind = AvroKind::kUnion;
      for (const Json& branch : json) type.children.push_back(Parse(branch, depth + 1));
      return type;
    }
    const auto name = (json.is_object() ? json.at("type") : json).get<std::string>();
    const auto* known = std::ranges::find(kKindNames, name);
    if (known == kKindNames.end()) return Parse(Named(name), depth + 1);
    type.kind = static_cast<AvroKind>(known - kKindNames.begin());
    if (const Json* own = FindMember(json, "name"))
      named_[ShortName(own->get<std::string>())] = &json;
    for (const char* key : {"logicalType", "precision", "scale", "symbols", "size"}) {
      if (const Json* value = FindMember(json, key)) {
        type.attributes += fmt::format(R"(,"{}":{})", key, value->dump());
      }
    }
    switch (type.kind) {
      case AvroKind::kRecord:
        for (const Json& field : json.at("fields")) {
          type.children.push_back(Parse(field.at("type"), depth + 1));
          type.children.back().field_name = FieldName(field);
        }
        break;
      case AvroKind::kArray:
        type.children.push_back(Parse(json.at("items"), depth + 1));
        break;
      case AvroKind::kMap:
        type.children.push_back(Parse(json.at("values"), depth + 1));
        break;
      case AvroKind::kFixed:
        type.fixed_size = json.at("size").get<std::uint64_t>();
        break;
      default:
        break;
    }
    return type;
  }

 private:
  const Json& Named(const std::string& name) const {
    const auto found = named_.find(ShortName(name));
    if (found == named_.end()) throw Corrupt("{}: unknown Avro type \"{}\"", path_, name);
    return *found->second;
  }

  std::string FieldName(const Json& field) const {
    auto name = field.at("name").get<std::string>();
    if (name.find_first_of("\"\\") != std::string::npos) {
      throw Corrupt("{}: {} is not a name for an Avro field", path_, name);
    }
    return name;
  }

  std::string_view path_;
  std::map<std::string, const Json*> named_;
  int types_ = 0;
};

}  // namespace

std::string AvroType::ToJson(const std::string& name) const {
  std::string inner;
  for (std::size_t i = 0; i < children.size(); ++i) {
    const std::string child = children[i].ToJson(fmt::format("{}_{}", name, i));
    if (i > 0) inner += ',';
    inner += kind == AvroKind::kRecord
                 ? fmt::format(R"({{"name":"{}","type":{}}})", children[i].field_name, child)
                 : child;
  }
  if (kind == AvroKind::kUnion) return "[" + inner + "]";
  std::string members = attributes;
  if (kind == AvroKind::kRecord || kind == AvroKind::kEnum || kind == AvroKind::kFixed) {
    members += fmt::format(R"(,"name":"{}")", name);
  }
  if (kind == AvroKind::kRecord) members += fmt::format(R"(,"fields":[{}])", inner);
  if (kind == AvroKind::kArray) members += R"(,"items":)" + inner;
  if (kind == AvroKind::kMap) members += R"(,"values":)" + inner;
  const std::string_view kind_name = kKindNames[static_cast<std::size_t>(kind)];
  if (members.empty()) return fmt::format(R"("{}")", kind_name);
  return fmt::format(R"({{"type":"{}"{}}})", kind_name, members);
}

AvroType ParseAvroSchema(std::string_view json, std::string_view path) {
  return ReadJson(json, path, [&](const Json& root) { return SchemaParser(path).Parse(root, 0); });
}

std::string AvroChecksum(std::string_view schema_json, std::string_view codec,
                         std::string_view body) {
  return std::to_string(Crc32(AsBytes(body), Crc32(AsBytes(codec), Crc32(AsBytes(schema_json)))));
}

}  // namespace lakesift
