/* Says what a photograph shows, with a ResNet-18 that was trained on ImageNet. */
#include <inttypes.h>
#include <math.h>
#include <stb_image.h>
#include <string.h>

#include "model.h"
#include "support/flags.h"
#include "support/paths.h"
#include "support/support.h"
#include "support/text_stream.h"

/* How the model's training prepared its images. */
enum { SIDE = 224, COLOURS = 3 };
static const double crop_fraction = 0.95;
static const float colour_mean[COLOURS] = {0.485F, 0.456F, 0.406F},
                   colour_std[COLOURS] = {0.229F, 0.224F, 0.225F};

/* u8 [height, width, COLOURS]. The tensor takes over stb_image's memory. */
static wk_tensor *read_picture(const char *path) {
    FILE *file = open_file(path);
    int width, height;
    stbi_uc *pixels = stbi_load_from_file(file, &width, &height, NULL, COLOURS);
    fclose(file);
    if (!pixels) fail("cannot read %s as a JPEG or PNG: %s", path, stbi_failure_reason());
    return wk_from_buffer(pixels, WK_DIMS(height, width, COLOURS), WK_NO_DIMS, WK_U8, stbi_image_free,
                          pixels);
}

/* The central square, resized and normalized: [1, COLOURS, SIDE, SIDE]. A large picture is averaged down,
 * since sampling it would alias. */
static wk_tensor *prepared(wk_tensor *picture, wk_device *device) {
    wk_scope scope = wk_scope_begin();
    int64_t height = wk_size(picture, 0), width = wk_size(picture, 1);
    int64_t side = (int64_t)ceil(crop_fraction * (double)(height < width ? height : width));
    wk_tensor *square =
        wk_narrow(wk_narrow(picture, 0, (height - side) / 2, side), 1, (width - side) / 2, side);
    wk_tensor *x = wk_div(wk_unsqueeze(wk_permute(wk_to(square, device), WK_DIMS(2, 0, 1)), 0), wk_int(255));
    x = side > SIDE ? wk_adaptive_avg_pool(x, WK_DIMS(SIDE, SIDE))
                    : wk_interpolate(x, WK_DIMS(SIDE, SIDE), WK_BICUBIC, false);
    wk_tensor *mean = wk_from_data(colour_mean, WK_DIMS(COLOURS, 1, 1), WK_F32, device);
    wk_tensor *std = wk_from_data(colour_std, WK_DIMS(COLOURS, 1, 1), WK_F32, device);
    return wk_scope_return(scope, wk_div(wk_sub(x, mean), std));
}

/* `names` maps class numbers to their names, or is NULL. */
static void print_class(int64_t class, double probability, json_t *names) {
    char number[24];
    snprintf(number, sizeof number, "%" PRId64, class);
    const char *name = json_string_value(json_object_get(names, number));
    printf("%5.1f%%  %4s%s", 100 * probability, number, name ? "  " : "");
    text_stream stream = {.file = stdout, .hide_controls = true};
    if (name) text_stream_write(&stream, name, strcspn(name, "\n"));
    text_stream_end_line(&stream);
}

static void print_likeliest(wk_tensor *logits, int64_t count, const char *labels_path) {
    json_t *config = labels_path ? read_json_object(labels_path) : NULL;
    json_t *names = json_object_get(config, "id2label");
    if (config && !json_is_object(names)) fail("%s has no \"id2label\" object", labels_path);
    if (count > wk_numel(logits)) count = wk_numel(logits);
    wk_indexed best = wk_topk_with_indices(wk_softmax(logits, 0), 0, count);
    for (int64_t i = 0; i < count; i++)
        print_class((int64_t)value_of(wk_narrow(best.indices, 0, i, 1)),
                    value_of(wk_narrow(best.values, 0, i, 1)), names);
    json_decref(config);
}

static void save_logits(const char *path, wk_tensor *logits) {
    wk_dict *file = wk_dict_new();
    CHECK(wk_dict_put(file, "logits", logits) && wk_save(path, file) == WK_OK);
    wk_dict_free(file);
}

int main(int argc, char **argv) {
    int64_t top = 5;
    const char *labels = NULL, *logits_path = NULL;
    const flag flags[] = {
        {"top", "N", "show the N likeliest classes (default 5)", parse_count, &top},
        {"labels", "FILE", "name the classes by this JSON file's \"id2label\"", parse_text, &labels},
        {"logits", "FILE", "save the logits in this .npy or .safetensors file", parse_text, &logits_path},
        {0},
    };
    const command_line line = {"resnet",
                               "MODEL_DIR PICTURE",
                               "Classifies a JPEG or PNG with the ResNet-18 in MODEL_DIR/model.safetensors.",
                               2,
                               "give a model's folder and a picture",
                               flags};
    char **paths = parse_command_line(argc, argv, &line);
    wk_device *device = wk_device_default();
    CHECK(device);
    wk_scope scope = wk_scope_begin();
    wk_tensor *images = prepared(read_picture(paths[1]), device);
    CHECK(images);
    wk_dict *weights = load_resnet(paths[0], WK_F32, device);
    wk_tensor *logits = wk_squeeze(resnet_logits(weights, images), 0);
    if (!logits) fail("%s holds no ResNet-18: %s", paths[0], wk_error());
    print_likeliest(logits, top, labels);
    if (logits_path) save_logits(logits_path, logits);
    wk_dict_free(weights);
    wk_scope_end(scope);
    return 0;
}
