// Refuses appends that would silently store values under another type than the user expects.
#pragma once

#include "base/context.h"
#include "ingest/declared_types.h"
#include "ingest/import.h"
#include "ingest/input.h"

namespace lakesift::ingest {

// Throws kInvalidArgument unless each is the type that its column has.
void CheckDeclaredTypes(const DeclaredTypes& declared, const Schema& table);

// Text files parse into any STRING column, numbers included. Throws kInvalidArgument where the
// column is STRING only because its first import had no values, and warns where that may be so.
void CheckUntypedColumns(std::span<const std::unique_ptr<Input>> inputs,
                         const DeclaredTypes& declared, const ImportOptions& options,
                         Context& context);

}  // namespace lakesift::ingest
