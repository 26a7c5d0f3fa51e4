// Creates and drops tags, safely beside expiry.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/context.h"
#include "table/table_store.h"

namespace lakesift {

// Tags a retained snapshot, by default the newest, and returns its id. Throws kNotFound if there is
// no such snapshot, or it expires meanwhile, and kInvalidArgument if the name is taken.
std::int64_t CreateTag(const TableStore& store, const std::string& name,
                       std::optional<std::int64_t> snapshot_id, Context& context);

// Also drops a damaged tag. Throws kNotFound if there is none of that name.
void DropTag(const TableFolder& folder, const std::string& name);

}  // namespace lakesift
