#include "data.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "model.h"
#include "support/paths.h"
#include "support/support.h"

enum { UNSIGNED_BYTES = 0x800, MOST_EXAMPLES = 1000000 };

/* A header's numbers are big-endian. Gives -1 at the end of the file. */
static int64_t read_number(gzFile file) {
    unsigned char bytes[4];
    if (gzread(file, bytes, sizeof bytes) != sizeof bytes) return -1;
    return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* Labels have rank 1, and images rank 3. */
static wk_tensor *read_idx(const char *folder, const char *part, int rank, int64_t most, wk_device *device) {
    const char *contents = rank == 1 ? "labels" : "images";
    char name[64];
    snprintf(name, sizeof name, "%s-%s-idx%d-ubyte.gz", part, contents, rank);
    file_path path = path_in(folder, name);
    gzFile file = gzopen(path.text, "rb");
    if (!file) fail("cannot open %s: %s", path.text, strerror(errno));

    bool valid = read_number(file) == UNSIGNED_BYTES + rank;
    wk_dims shape = {rank, {read_number(file), SIDE, SIDE}};
    for (int dim = 1; dim < rank; dim++) valid &= read_number(file) == SIDE;
    if (!valid || shape.at[0] < 1 || shape.at[0] > MOST_EXAMPLES)
        fail("%s is not an IDX file of 1 to %d Fashion-MNIST %s", path.text, MOST_EXAMPLES, contents);
    if (shape.at[0] > most) shape.at[0] = most;

    int size = (int)shape.at[0] * (rank == 1 ? 1 : SIDE * SIDE);
    void *bytes = allocate((size_t)size, 1);
    if (gzread(file, bytes, (unsigned)size) != size) fail("%s is damaged or cut short", path.text);
    gzclose(file);
    wk_tensor *t = wk_from_data(bytes, shape, WK_U8, device);
    free(bytes);
    CHECK(t);
    return t;
}

dataset read_dataset(const char *folder, const char *part, int64_t most, wk_device *device) {
    dataset data = {read_idx(folder, part, 3, most, device), read_idx(folder, part, 1, most, device)};
    if (wk_size(data.images, 0) != wk_size(data.labels, 0))
        fail("%s has %" PRId64 " %s images, but %" PRId64 " labels", folder, wk_size(data.images, 0), part,
             wk_size(data.labels, 0));
    if (value_of(wk_max(data.labels)) >= CLASSES)
        fail("%s has a %s label above %d", folder, part, CLASSES - 1);
    return data;
}
