#include "text/text_options.h"

namespace lakesift {

TextOptions TextOptions::FromPaimon(const OptionMap& options) {
  TextOptions text;
  for (const auto& [key, value] : options) {
    if (key.starts_with(kTextOptionPrefix))
      text.values.emplace(key.substr(kTextOptionPrefix.size()), value);
  }
  return text;
}

}  // namespace lakesift
