#include "../halo/sweep.h"
