/* The trace that $WK_PROFILE asks for: every kernel and transfer, in the JSON that Perfetto opens. */
#pragma once

#include "kernel/device.h"

/* Constant once a device is open. */
extern bool wk_is_profiling;

/* Opens the file, if there is to be one and it is not open yet. Call it before a device opens. */
bool wk_profile_open(void);

/* Runs a kernel, and adds it to the trace. */
bool wk_profile_run(wk_device *device, const wk_kernel *kernel);

/* Seconds on the trace's clock, and something that this thread has done since such a time. */
double wk_profile_now(void);
void wk_profile_transfer(wk_device *device, const char *name, size_t bytes, double began);
