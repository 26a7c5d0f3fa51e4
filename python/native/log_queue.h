// Carries the engine's warnings, which arise on any thread, to Python's logging. No engine thread
// takes the GIL for one: it waits here until a thread that has the GIL comes by.
#pragma once

namespace lakesift::python {

void StartQueueingWarnings();
// Needs the GIL. A logging handler's exception is thrown on.
void LogQueuedWarnings();

}  // namespace lakesift::python
