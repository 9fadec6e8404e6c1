#include <stdlib.h>

#include "cli.h"

enum { NAME_WIDTH = 11 };

static void describe(wk_device *device) {
    print_padded(wk_device_name(device), NAME_WIDTH);
    print_padded(wk_device_description(device), 0);
    if (device == wk_device_get("cpu")) printf(", %s", count_text(wk_threads(), "thread").text);
    if (wk_device_memory(device)) printf(", %s of memory", size_text(wk_device_memory(device)).text);
    printf("\n%*s", NAME_WIDTH - 1, "");
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_F64; dtype++)
        if (wk_device_supports(device, dtype)) printf(" %s", wk_dtype_name(dtype));
    putchar('\n');
}

static void explain(const char *name) {
    print_padded(name, NAME_WIDTH);
    printf("unavailable: %s\n", error_reason());
}

int list_devices(const arguments *given) {
    (void)given;
    for (int i = 0; i < wk_device_count(); i++) {
        wk_device *device = wk_device_at(i);
        if (device) describe(device);
        else explain("");
    }
    for (int i = 0; *wk_backend_name(i); i++)
        if (!wk_device_get(wk_backend_name(i))) explain(wk_backend_name(i));
    return EXIT_SUCCESS;
}
