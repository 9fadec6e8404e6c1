/* Decides where a schedule's slots lie. */
#pragma once

#include "capture/schedule.h"

/* Drops each copy whose two slots can be one, so that inputs are read where they lie and outputs and state
 * are written where they belong. Then gives the temporaries buffers, which those that never meet share. */
bool wk_assign_memory(wk_schedule *schedule);
