// Converts the structs of the C interface to their C++ counterparts. A bad argument throws
// kInvalidArgument.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "api/c_handles.h"

namespace lakesift::c {

template <typename T>
T OrDefault(const T* given) {
  return given != nullptr ? *given : T{};
}

template <typename T>
std::optional<T> ToOptional(const T* given) {
  return given != nullptr ? std::optional(*given) : std::nullopt;
}

std::optional<std::string> ToOptionalText(const char* text);
std::string_view ToText(const char* data, std::size_t size);
// The keys whose value is NULL are added to `without_value`. If that is null, they are an error.
OptionMap ToOptionMap(const lakesift_option_map& map,
                      std::vector<std::string>* without_value = nullptr);
Control ToControl(const lakesift_control& control);
Parameter ToParameter(const lakesift_parameter& value);
Where ToWhere(const lakesift_where& where);
Queries ToQueries(const lakesift_queries& queries);
// NULL is allowed if the search is for the vector of a row, or has text or routes.
Queries ToQueries(const lakesift_queries* queries, const SearchOptions& options);
OpenOptions ToOpenOptions(const lakesift_open_options& options);
SearchOptions ToSearchOptions(std::int64_t k, const lakesift_search_options& options,
                              const lakesift_search_extras& extras,
                              const lakesift_text_options& text);
ScanOptions ToScanOptions(const lakesift_scan_options& options);
CheckOptions ToCheckOptions(const lakesift_check_options& options);
CreateOrAppendOptions ToCreateOptions(const lakesift_create_options& options);
IndexOptions ToIndexOptions(const lakesift_index_options& options);
// Takes ownership of the stream, so call it before anything else that can throw.
Data ToData(const lakesift_data* data);

}  // namespace lakesift::c
