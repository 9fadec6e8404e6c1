/* Command lines, from a table that also gives their help. */
#pragma once

#include <wick.h>

typedef struct flag flag;
struct flag {
    const char *name;  /* without the dashes */
    const char *value; /* what the help calls it; NULL if it takes none */
    const char *help;
    void (*parse)(const flag *self, const char *text); /* sets *into, or fails */
    void *into;
};

void parse_switch(const flag *self, const char *text);   /* a bool, to true */
void parse_text(const flag *self, const char *text);     /* a const char * */
void parse_count(const flag *self, const char *text);    /* an int64_t from 1 up */
void parse_whole(const flag *self, const char *text);    /* an int64_t from 0 up */
void parse_positive(const flag *self, const char *text); /* a finite double */

typedef struct {
    const char *program, *operands, *summary; /* for the help */
    int operand_count;
    const char *operand_advice; /* for a wrong count */
    const flag *flags;          /* the last has no name */
} command_line;

/* Returns the operands. Exits after --help, and fails on a mistake. */
char **parse_command_line(int argc, char **argv, const command_line *line);
