// JSON as programs write it, which includes Python's NaN and Infinity. Numbers keep their digits.
//
// No library reads all that is accepted here. nlohmann's SAX parser and simdjson refuse NaN and
// Infinity; they and RapidJSON refuse a raw tab in a string, `#` comments, and numbers beyond a
// double's range, which a STRING column keeps.
#pragma once

#include <memory>
#include <string_view>

#include "ingest/record.h"
#include "ingest/text_stream.h"

namespace lakesift::ingest {

// Also skips lines that start with `//`, `#` or a Markdown fence.
void SkipSpaceAndComments(TextStream& text);

// Reads objects that follow one another or fill an array.
std::unique_ptr<RecordReader> MakeJsonReader(TextStream& text);

// Parses one value of any kind. Throws BadValue.
Record ParseJson(std::string_view json);

}  // namespace lakesift::ingest
