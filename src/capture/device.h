/* Devices that compute nothing: those of captures, and the one that holds every graph's nodes. */
#pragma once

#include "tensor/capture.h"

/* It accepts every composite and groups nodes as the CPU does. NULL if the CPU cannot be opened. */
wk_device *wk_graph_device(void);

/* Makes a capture refuse further operations. Fails unless it is one, and open. */
bool wk_capture_close(wk_device *device);

/* Lets go of a closed capture's entries, and of the device. */
void wk_capture_retire(wk_device *device);
