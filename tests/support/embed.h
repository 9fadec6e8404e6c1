/* Files of the repository as part of the program, so that a test runs wherever that is copied. */
#pragma once

#include "support/test.h"

#define EMBED_FILE(name, path)                                                                               \
    __attribute__((visibility("hidden"))) extern const char name##_start[], name##_end[];                    \
    __asm__(".pushsection .rodata\n" #name "_start: .incbin \"" path "\"\n" #name "_end: .popsection")

/* Writes one to the temporary folder, and gives its path. */
#define EMBEDDED_PATH(name) temp_file(#name, name##_start, (uintptr_t)name##_end - (uintptr_t)name##_start)
