/* NumPy's .npy format, alone or as a member of an .npz archive. */
#pragma once

#include "io/reader.h"
#include "io/save.h"

enum { WK_NPY_ALIGNMENT = 64 }; /* of the elements, from the start of the header */

/* Lists the array that fills `region`, under the first `length` bytes of `name`. */
bool wk_npy_list(wk_reader *reader, const char *name, size_t length, wk_region region);

/* Refuses a dict with a tensor that NumPy cannot hold. */
bool wk_npy_can_hold(wk_dict *dict);
bool wk_npy_write(wk_saving *saving, wk_tensor *t, wk_sink sink);
