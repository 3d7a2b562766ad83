/* What a Fortran program's HIP half would give it: y = x + add, in a kernel. */
#include "program.h"

void launch_assign(const void* x, void* y, int add, int n) {
    static Kernel assign;
    if (!assign.own) assign = load("assign");
    OK(run(assign, THROUGH_HIP, NULL, x, y, add, n));
}
