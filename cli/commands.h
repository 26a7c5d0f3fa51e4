// One function for each command. They print their results, and throw Error.
#pragma once

#include "arguments.h"

namespace lakesift::cli {

void RunSearch(const Arguments& args);
void RunScan(const Arguments& args);
void RunCount(const Arguments& args);
void RunInfo(const Arguments& args);
void RunHistory(const Arguments& args);
void RunWarm(const Arguments& args);
void RunCheck(const Arguments& args);
void RunImport(const Arguments& args);
void RunDelete(const Arguments& args);
void RunUpdate(const Arguments& args);
void RunAlter(const Arguments& args);
void RunCompact(const Arguments& args);
void RunExpire(const Arguments& args);
void RunRestore(const Arguments& args);
void RunIndex(const Arguments& args);
void RunTag(const Arguments& args);
void RunSetOptions(const Arguments& args);

}  // namespace lakesift::cli
