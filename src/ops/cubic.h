/* Keys' cubic kernel with a = -3/4, which bicubic sampling and resizing share. */
#pragma once

#include <stdbool.h>

/* Its four coefficients, the cube's first: for a distance of at most 1 if `near`, else for 1 to 2. */
static inline const double *wk_cubic_coefficients(bool near) {
    static const double coefficients[2][4] = {{-0.75, 3.75, -6, 3}, {1.25, -2.25, 0, 1}};
    return coefficients[near];
}
