/* A picture of how training went. */
#pragma once

#include <wick.h>

/* Writes an SVG file of `losses`, [steps]: each step's loss in a pale line, and their running mean. */
void plot_losses(const char *path, wk_tensor *losses);
