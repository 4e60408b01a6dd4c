// Modules, and the launches of their kernels.
#pragma once

#include "devices.h"

void unload_modules(Context& context);
