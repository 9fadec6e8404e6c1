/* A template: a wk_pooling_loops. Takes T, its BITS and the INT as wide as it, and undefines them. */

typedef WK_VECTOR(T) V;
typedef WK_VECTOR(INT) MASK;

WK_INLINE MASK TYPED(choose)(MASK mask, MASK if_set, MASK if_clear) {
    return (mask & if_set) | (~mask & if_clear);
}

/* ---- Maximums. Padding is -infinity, and so is never taken. ---- */

WK_INLINE MASK TYPED(take_greater)(V *greatest, V values) {
    MASK takes =
        (MASK)(values > *greatest) | (MASK)(values != values); /* NOLINT(misc-redundant-expression) */
    *greatest = (V)TYPED(choose)(takes, (MASK)values, (MASK)*greatest);
    return takes;
}

static void TYPED(greatest)(const wk_pooling *job, const wk_stage *stage, const void *planes, void *pixels) {
    int64_t count = wk_box_pixels(&stage->box), taps = job->patches.taps;
    for (int64_t pixel = 0; pixel < count; pixel += LANES) {
        const T *at = (const T *)planes + pixel;
        V greatest = *(const V *)(at + stage->offsets[0]);
        for (int64_t tap = 1; tap < taps; tap++)
            TYPED(take_greater)(&greatest, *(const V *)(at + stage->offsets[tap]));
        *(V *)((T *)pixels + pixel) = greatest;
    }
}

/* How far each window's greatest element lies past its first tap; -1 if nothing is above -infinity. */
static void TYPED(find_greatest)(const wk_pooling *job, const wk_stage *stage, const T *planes, INT *found) {
    int64_t count = wk_box_pixels(&stage->box), taps = job->patches.taps;
    for (int64_t pixel = 0; pixel < count; pixel += LANES) {
        V greatest = (V){0} - (T)INFINITY;
        MASK distances = (MASK){0} - 1;
        for (int64_t tap = 0; tap < taps; tap++) {
            MASK takes = TYPED(take_greater)(&greatest, *(const V *)(planes + pixel + stage->offsets[tap]));
            distances = TYPED(choose)(takes, (MASK){0} + (INT)job->distances[tap], distances);
        }
        *(MASK *)(found + pixel) = distances;
    }
}

static void TYPED(find_places)(const wk_pooling *job, const wk_stage *stage, const void *planes, void *room,
                               int32_t *places) {
    const wk_box *box = &stage->box;
    const INT *distances = room;
    int64_t columns = box->columns.count, stride = job->patches.windows[2].stride;
    TYPED(find_greatest)(job, stage, planes, room);
    for (int64_t row = 0; row < box->rows.count; row++) {
        int64_t corner = row_corner(job, box, row);
        for (int64_t image = 0; image < box->images.count; image++, distances += columns) {
            int32_t *to = places + row_of_places(job, box, row, image);
            for (int64_t i = 0; i < columns; i++) {
                if (__builtin_expect(distances[i] >= 0, true)) to[i] = corner + i * stride + distances[i];
                else
                    to[i] = first_place(
                        job, (int64_t[]){box->layer.first, box->rows.first + row, box->columns.first + i});
            }
        }
    }
}

static void TYPED(add_at_places)(const wk_pooling *job, const wk_box *box, const void *pixels,
                                 const int32_t *places, wk_volumes x) {
    const T *values = pixels;
    int64_t columns = box->columns.count;
    for (int64_t row = 0; row < box->rows.count; row++) {
        for (int64_t image = 0; image < box->images.count; image++, values += columns) {
            const int32_t *at = places + row_of_places(job, box, row, image);
            T *volume = (T *)x.at + image * x.image_step;
            for (int64_t i = 0; i < columns; i++)
                if ((uint32_t)at[i] < job->volume) volume[at[i]] += values[i];
        }
    }
}

/* ---- Means ---- */

static void TYPED(divisors)(const wk_pooling *job, const wk_box *box, void *divisors) {
    T *first_row = divisors;
    int64_t columns = box->columns.count, width = box->images.count * columns;
    for (int64_t i = 0; i < job->patches.pixel_room; i++)
        first_row[i] = i < columns ? counted_taps(job, 2, box->columns.first + i)
                       : i < width ? first_row[i - columns]
                                   : 1;
    for (int64_t row = box->rows.count - 1; row >= 0; row--) {
        T others = counted_taps(job, 0, box->layer.first) * counted_taps(job, 1, box->rows.first + row);
        for (int64_t i = 0; i < width; i++)
            first_row[row * width + i] = others && first_row[i] ? others * first_row[i] : 1;
    }
}

static void TYPED(mean)(const wk_pooling *job, const wk_stage *stage, const void *planes,
                        const void *divisors, void *pixels) {
    int64_t count = wk_box_pixels(&stage->box), taps = job->patches.taps;
    for (int64_t pixel = 0; pixel < count; pixel += LANES) {
        V sum = {0};
        for (int64_t tap = 0; tap < taps; tap++)
            sum += *(const V *)((const T *)planes + pixel + stage->offsets[tap]);
        *(V *)((T *)pixels + pixel) = sum / *(const V *)((const T *)divisors + pixel);
    }
}

/* For one column of the window, in one of its layers. */
static void TYPED(add_column)(const wk_pooling *job, const wk_box *box, const T *shares, int64_t layer,
                              int64_t column, wk_volumes x) {
    const wk_window *down = &job->patches.windows[1], *across = &job->patches.windows[2];
    const int64_t *sizes = x_sizes(job), stride = across->stride;
    wk_span columns = wk_tap_reach(across, box->columns, column, sizes[2]);
    for (int64_t tap = 0; columns.count && tap < down->taps; tap++) {
        wk_span rows = wk_tap_reach(down, box->rows, tap, sizes[1]);
        for (int64_t row = rows.first; row < rows.first + rows.count; row++) {
            T *to = (T *)x.at +
                    (layer * sizes[1] + wk_tap_place(down, box->rows.first + row, tap)) * sizes[2] +
                    wk_tap_place(across, box->columns.first + columns.first, column);
            const T *from = shares + row * box->images.count * box->columns.count + columns.first;
            for (int64_t image = 0; image < box->images.count;
                 image++, to += x.image_step, from += box->columns.count)
                for (int64_t i = 0; i < columns.count; i++) to[i * stride] += from[i];
        }
    }
}

static void TYPED(add_shares)(const wk_pooling *job, const wk_box *box, void *pixels, const void *divisors,
                              wk_volumes x) {
    T *shares = pixels;
    int64_t count = wk_box_pixels(box);
#pragma omp simd
    for (int64_t i = 0; i < count; i++) shares[i] /= ((const T *)divisors)[i];
    wk_span layers = taps_near(job, 0, box->layer.first, 0);
    for (int64_t tap = layers.first; tap < layers.first + layers.count; tap++)
        for (int64_t column = 0; column < job->patches.windows[2].taps; column++) TYPED(add_column)
    (job, box, shares, wk_tap_place(&job->patches.windows[0], box->layer.first, tap), column, x);
}

static const wk_pooling_loops TYPED(loops) = {TYPED(greatest), TYPED(find_places), TYPED(add_at_places),
                                              TYPED(divisors), TYPED(mean),        TYPED(add_shares)};

#undef T
#undef INT
#undef BITS
