// No code here makes a private address, but the function that is called might.
// build: unknown_callee.hipfb clang=19
#include "lanes.h"

KERNEL after_unknown_call(u64* (*find)()) { add(find(), 1); }
