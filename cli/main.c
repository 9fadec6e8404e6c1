#include <errno.h>
#include <getopt.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "cli.h"

#define TAKES(option) (1U << OPTION_##option)

static const struct {
    const char *name, *value, *help;
} options[OPTION_COUNT] = {
    [OPTION_STATS] = {"stats", "", "add each tensor's range, mean, NaN count and histogram"},
    [OPTION_JSON] = {"json", "", "print JSON"},
    [OPTION_DTYPE] = {"dtype", "T",
                      "cast the tensors of T's kind (all, if there are none) to T, such as bf16"},
    [OPTION_QUANTIZE] = {"quantize", "SCHEME",
                         "quantize floats of rank 2 or more: q8, q4, or as in e4m3:128x128:f32"},
    [OPTION_COMPRESS] = {"compress", "", "deflate an .npz file"},
    [OPTION_RTOL] = {"rtol", "R", "allow |a - b| up to A + R * |b| (default 0)"},
    [OPTION_ATOL] = {"atol", "A", "(default 0)"},
    [OPTION_OUTPUT] = {"output", "OUTPUTS", "or -o: the file for output_0, ... and state_0, ..."},
    [OPTION_DEVICE] = {"device", "D", "where to run (default $WK_DEVICE, else cpu)"},
    [OPTION_HELP] = {"help", "", "print this"},
};

typedef struct {
    const char *name, *usage, *help;
    int file_count;
    unsigned options;
    int (*run)(const arguments *given);
} command;

static const command commands[] = {
    {"devices", "", "List the devices, and why a backend is unavailable", 0, 0, list_devices},
    {"inspect", " FILE [--stats] [--json]", "List a file's tensors", 1, TAKES(STATS) | TAKES(JSON), inspect},
    {"convert", " IN OUT [--dtype T] [--quantize SCHEME] [--compress]",
     "Write IN's tensors in the format of OUT's extension", 2,
     TAKES(DTYPE) | TAKES(QUANTIZE) | TAKES(COMPRESS), convert},
    {"diff", " A B [--rtol R] [--atol A]", "Compare two files' tensors by name", 2, TAKES(RTOL) | TAKES(ATOL),
     diff},
    {"run", " GRAPH INPUTS -o OUTPUTS [--device D]",
     "Run a saved graph on input_0, ... and state_0, ..., or on INPUTS in order", 2,
     TAKES(OUTPUT) | TAKES(DEVICE), run_graph},
    {"graph", " GRAPH", "Print a saved graph as DOT, for Graphviz", 1, 0, print_graph},
    {0},
};

static void print_help(void) {
    puts("Usage: wick COMMAND [ARGUMENT...]\n");
    for (const command *each = commands; each->name; each++)
        printf("  wick %s%s\n      %s\n", each->name, each->usage, each->help);
    puts("  wick COMMAND --help\n  wick --version\n\n"
         "Files are .safetensors, .npy, .npz, or the index of a sharded checkpoint.\n"
         "Exit status: 0 done; 1 the files differ; 2 a wrong command line; 3 a file cannot be read or "
         "written;\n"
         "4 a device is missing or out of memory; 5 the tensors do not allow it.");
}

static bool takes(const command *chosen, int option) { return (chosen->options | TAKES(HELP)) >> option & 1; }

static _Noreturn void print_help_of(const command *chosen) {
    printf("Usage: wick %s%s\n%s.\n\n", chosen->name, chosen->usage, chosen->help);
    for (int i = 0; i < OPTION_COUNT; i++)
        if (takes(chosen, i))
            printf("  --%s %-*s %s\n", options[i].name, 15 - (int)strlen(options[i].name), options[i].value,
                   options[i].help);
    exit(EXIT_SUCCESS);
}

/* `words` starts with the command's name. */
static arguments parse(const command *chosen, int count, char **words) {
    enum { FIRST_LONG = 256 }; /* past every letter */
    struct option known[OPTION_COUNT + 1] = {0}, *next = known;
    for (int i = 0; i < OPTION_COUNT; i++)
        if (takes(chosen, i))
            *next++ = (struct option){options[i].name, *options[i].value != 0, NULL, FIRST_LONG + i};
    const char *letters = takes(chosen, OPTION_OUTPUT) ? ":ho:" : ":h";
    arguments given = {0};
    for (int found; (found = getopt_long(count, words, letters, known, NULL)) != -1;) {
        if (found == ':') fail(EXIT_USAGE, "%s needs a value", words[optind - 1]);
        if (found == '?')
            fail(EXIT_USAGE, "%s has no option %s; see `wick %s --help`", chosen->name,
                 optopt && optopt < FIRST_LONG ? (char[]){'-', (char)optopt, 0} : words[optind - 1],
                 chosen->name);
        given.options[found == 'h'   ? OPTION_HELP
                      : found == 'o' ? OPTION_OUTPUT
                                     : found - FIRST_LONG] = optarg ? optarg : "";
    }
    if (given.options[OPTION_HELP]) print_help_of(chosen);
    if (count - optind != chosen->file_count ||
        (takes(chosen, OPTION_OUTPUT) && !given.options[OPTION_OUTPUT]))
        fail(EXIT_USAGE, "the usage is: wick %s%s", chosen->name, chosen->usage);
    given.files = words + optind;
    return given;
}

static int dispatch(int count, char **words) {
    if (count == 0) fail(EXIT_USAGE, "a command is needed; see `wick --help`");
    if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0 || strcmp(*words, "help") == 0)
        return print_help(), EXIT_SUCCESS;
    if (strcmp(*words, "--version") == 0) return printf("wick %s\n", wk_version()), EXIT_SUCCESS;
    for (const command *each = commands; each->name; each++)
        if (strcmp(*words, each->name) == 0) {
            arguments given = parse(each, count, words);
            return each->run(&given);
        }
    fail(EXIT_USAGE, "there is no command \"%s\"; see `wick --help`", *words);
}

int main(int argc, char **argv) {
    setlocale(LC_CTYPE, "C.UTF-8"); /* names in files are UTF-8, whatever the user's locale */
    wk_scope scope = wk_scope_begin();
    int status = dispatch(argc - 1, argv + 1);
    wk_scope_end(scope);
    progress_hide();
    if (fflush(stdout) || ferror(stdout)) fail(EXIT_FILE, "cannot write the output: %s", strerror(errno));
    return status;
}
