/* Completes a kernel's text from the definitions in device/, and gives WGSL the two things that it lacks.
 *
 * Generics. A part of a definition's name may be a class of dtypes: ANY, INT, SIGNED, FLOAT or WIDE. A use of
 * `larger_f32` takes the first definition that fits, such as `larger_FLOAT`. In it, $t and $u stand for the
 * dtypes in the name; $c, $bits, $width, $words, $least and $most for the first one's computed type, unsigned
 * type, bits, 32-bit words and range; and $d for the second one's computed type. Each row of ops.def is a
 * function `apply_NAME_ANY(a, b)`, unless device/ has its own.
 *
 * Unrolling. `EACH(k, 2 * 4) { ... }` repeats its block, with a constant k from 0 to 7; the count can only be
 * a product. Arrays that are indexed only so can live in registers.
 *
 * A kernel gets only the definitions that it uses, so it names no type that the adapter lacks. A definition
 * starts in the first column, and its other lines do not, but for a closing bracket. */
#pragma once

#include "backends/gpu/source.h"

/* Writes `root` and all that it needs, in which $n stands for `number`. */
bool wk_wgsl_link(wk_source *linked, const wk_source *root, int number);
