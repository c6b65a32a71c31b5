// Everything for building, loading and running models. `cinter/lang.h` adds tensor expressions.
#pragma once

#include "cinter/error.h"
#include "cinter/model.h"
#include "cinter/net_builder.h"
#include "cinter/passes.h"
#include "cinter/stream.h"
#include "cinter/streams.h"
#include "cinter/tune.h"
