/* All that training needs to go on exactly where it stopped, in one safetensors file: the model, the
 * optimizer's state, this thread's random stream, and the program's own notes, such as its step. */
#pragma once

#include <wick.h>

/* Replaces the file atomically, so an interrupted program leaves the last checkpoint whole. */
void save_checkpoint(const char *path, wk_dict *model, wk_optim *optimizer, wk_dict *notes);

/* Sets the entries of `model` and `notes`. The file must have all their names, with the same shapes. */
void load_checkpoint(const char *path, wk_dict *model, wk_optim *optimizer, wk_dict *notes);
