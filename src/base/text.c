#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"

wk_text wk_sizes_text(const char *prefix, int count, const int64_t *sizes) {
    wk_text out;
    char *at = out.text, *end = out.text + sizeof out.text;
    at += snprintf(at, (size_t)(end - at), "%s[", prefix);
    for (int i = 0; i < count && i < WK_MAX_RANK; i++)
        at += snprintf(at, (size_t)(end - at), "%s%" PRId64, i ? ", " : "", sizes[i]);
    snprintf(at, (size_t)(end - at), "]");
    return out;
}

wk_text wk_dims_text(wk_dims dims) { return wk_sizes_text("", dims.count, dims.at); }

/* The bytes of the UTF-8 character at `text`, or 0 if none starts there. */
static size_t character_length(const unsigned char *text) {
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    if (text[0] < 0x80) return 1;
    if (text[0] < 0xC0 || text[0] >= 0xF8) return 0;
    size_t length = text[0] < 0xE0 ? 2 : text[0] < 0xF0 ? 3 : 4;
    uint32_t code = text[0] & (0x7FU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((text[i] & 0xC0) != 0x80) return 0;
        code = code << 6 | (text[i] & 0x3FU);
    }
    bool surrogate = code >= 0xD800 && code < 0xE000;
    return code >= least[length] && code <= 0x10FFFF && !surrogate ? length : 0;
}

bool wk_is_utf8(const char *text) {
    for (size_t length; *text; text += length)
        if (!(length = character_length((const unsigned char *)text))) return false;
    return true;
}

static bool is_control(const unsigned char *text) {
    return text[0] < ' ' || text[0] == 0x7F || (text[0] == 0xC2 && text[1] < 0xA0);
}

void wk_escape(const char *raw, char *out, size_t size) {
    const unsigned char *at = (const unsigned char *)raw;
    size_t used = 0;
    while (*at && used + sizeof "\\xNN" <= size) {
        size_t length = is_control(at) ? 0 : character_length(at);
        if (length) {
            memcpy(out + used, at, length);
            used += length;
            at += length;
        } else {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", *at++);
        }
    }
    out[used] = '\0';
}

bool wk_format_argument(wk_formatted *out, const char *format, va_list arguments) {
    if (!wk_given(format, "the format")) return false;
    int length = vsnprintf(out->text, sizeof out->text, format, arguments);
    return (length >= 0 && length < (int)sizeof out->text) ||
           wk_refuse(WK_ERR_ARGUMENT, "\"%.40s\" gives more than %zu bytes", format, sizeof out->text - 1);
}
