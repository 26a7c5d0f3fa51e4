#include "text/text_options.h"

#include "format/json.h"

namespace lakesift {

TextOptions TextOptions::FromPaimon(const OptionMap& options) {
  TextOptions text;
  for (const auto& [key, value] : options) {
    if (key.starts_with(kTextOptionPrefix))
      text.values.emplace(key.substr(kTextOptionPrefix.size()), value);
  }
  return text;
}

OptionMap TextOptions::ToPaimon() const {
  OptionMap options;
  for (const auto& [key, value] : values)
    options.emplace(std::string(kTextOptionPrefix) + key, value);
  return options;
}

TextOptions TextOptions::FromIndexMeta(std::string_view meta, std::string_view path) {
  return ReadJson(meta, fmt::format("the index manifest's entry for {}", path),
                  [](const Json& object) { return TextOptions{object.get<OptionMap>()}; });
}

std::string TextOptions::ToIndexMeta() const { return Json(values).dump(); }

}  // namespace lakesift
