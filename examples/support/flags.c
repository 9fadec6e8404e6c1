#include "flags.h"

#include <errno.h>
#include <getopt.h>
#include <math.h>
#include <stdlib.h>

#include "support.h"

void parse_switch(const flag *self, const char *text) {
    (void)text;
    *(bool *)self->into = true;
}

void parse_text(const flag *self, const char *text) { *(const char **)self->into = text; }

static void parse_at_least(const flag *self, const char *text, int least) {
    char *end;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < least)
        fail("--%s takes a whole number of at least %d, not \"%s\"", self->name, least, text);
    *(int64_t *)self->into = value;
}

void parse_count(const flag *self, const char *text) { parse_at_least(self, text, 1); }
void parse_whole(const flag *self, const char *text) { parse_at_least(self, text, 0); }

void parse_positive(const flag *self, const char *text) {
    char *end;
    double value = strtod(text, &end);
    if (*end || !isfinite(value) || value <= 0)
        fail("--%s takes a positive number, not \"%s\"", self->name, text);
    *(double *)self->into = value;
}

static void print_flag(const char *name, const char *value, const char *help) {
    enum { HELP_COLUMN = 22 };
    int width = printf("  --%s %s", name, value ? value : "");
    printf("%*s%s\n", HELP_COLUMN - width, "", help);
}

static _Noreturn void print_help(const command_line *line) {
    printf("Usage: %s %s [OPTION...]\n%s\n\n", line->program, line->operands, line->summary);
    for (const flag *each = line->flags; each->name; each++) print_flag(each->name, each->value, each->help);
    print_flag("help", NULL, "print this");
    print_flag("", NULL, "end the options, before an operand that starts with a dash");
    puts("\nWK_DEVICE chooses the device, and WK_THREADS the number of threads.");
    exit(EXIT_SUCCESS);
}

char **parse_command_line(int argc, char **argv, const command_line *line) {
    enum { HELP = 256, FIRST_FLAG }; /* past every short option */
    int count = 0;
    while (line->flags[count].name) count++;
    struct option *options = allocate((size_t)count + 2, sizeof *options);
    for (int i = 0; i < count; i++)
        options[i] =
            (struct option){line->flags[i].name, line->flags[i].value ? required_argument : no_argument, NULL,
                            FIRST_FLAG + i};
    options[count] = (struct option){"help", no_argument, NULL, HELP};

    for (int found; (found = getopt_long(argc, argv, ":", options, NULL)) != -1;) {
        if (found == HELP) print_help(line);
        if (found == ':') fail("%s needs a value", argv[optind - 1]);
        if (found == '?' && optopt && optopt < HELP)
            fail("unknown option -%c; see %s --help", optopt, line->program);
        if (found == '?') fail("unknown option %s; see %s --help", argv[optind - 1], line->program);
        const flag *given = &line->flags[found - FIRST_FLAG];
        given->parse(given, optarg);
    }
    free(options);
    if (argc - optind != line->operand_count) fail("%s; see %s --help", line->operand_advice, line->program);
    return argv + optind;
}
