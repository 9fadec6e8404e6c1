/* The commands of `wick`. Unlike the library, they exit when they cannot go on. */
#pragma once

#include <wick.h>

#include "terminal.h"

typedef enum {
    OPTION_STATS,
    OPTION_JSON,
    OPTION_DTYPE,
    OPTION_QUANTIZE,
    OPTION_COMPRESS,
    OPTION_RTOL,
    OPTION_ATOL,
    OPTION_OUTPUT,
    OPTION_DEVICE,
    OPTION_HELP,
    OPTION_COUNT
} option_id;

typedef struct {
    char *const *files;
    const char *options[OPTION_COUNT]; /* NULL if it is not given, and "" if it takes no value */
} arguments;

/* Each gives the exit status. */
int list_devices(const arguments *given);
int inspect(const arguments *given);
int convert(const arguments *given);
int diff(const arguments *given);
int run_graph(const arguments *given);
int print_graph(const arguments *given);
