// The whole C++ interface. Start with table.h.
#pragma once

#include "lakesift/check.h"
#include "lakesift/control.h"
#include "lakesift/decoder.h"
#include "lakesift/error.h"
#include "lakesift/executor.h"
#include "lakesift/filter.h"
#include "lakesift/fusion.h"
#include "lakesift/input.h"
#include "lakesift/library.h"
#include "lakesift/metric.h"
#include "lakesift/options.h"
#include "lakesift/parameter.h"
#include "lakesift/printable.h"
#include "lakesift/report.h"
#include "lakesift/table.h"
#include "lakesift/text_input.h"
