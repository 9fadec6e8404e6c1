/* Commits the kind of fault that its argument names, for a sanitizer to report. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Volatile, so that the compiler neither sees the faults nor removes them. */
static volatile int past_the_end = 32, result;
static char *volatile block;

static void *write_result(void *unused) {
    result = 1;
    return unused;
}

static void race(void) {
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, write_result, NULL);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

int main(int count, char **arguments) {
    const char *kind = count == 2 ? arguments[1] : "";
    block = calloc(32, 1);
    if (strcmp(kind, "address") == 0) result = (unsigned char)block[past_the_end];
    if (strcmp(kind, "undefined") == 0) result = 1 << past_the_end;
    if (strcmp(kind, "thread") == 0) race();
    /* Several, since a stale register may still point at the last. */
    for (int i = 0; strcmp(kind, "leak") == 0 && i < 8; i++) block = malloc(32);
    free(block);
    return 0;
}
