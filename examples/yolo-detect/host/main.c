// Finds objects in pictures with YOLOv8. It prints a line for each, as `class score x0 y0 x1 y1` in
// the picture's own pixels, and can draw them.
#include "labels.h"
#include "select.h"

#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char usage[] =
    "usage: yolo-detect --weights FILE IMAGE... [--out DIR] [--dtype f32|f16]\n"
    "                   [--size 640] [--score 0.25] [--overlap 0.7]\n"
    "examples/yolo-detect/export.py makes FILE from an Ultralytics checkpoint, such as "
    "yolov8n.pt.\n";

struct options {
  const char *weights, *out;
  wa_dtype type;
  int size; ///< Of the longer side that the network sees.
  struct thresholds thresholds;
};

static double parse_number(const char *option, double least, double most) {
  char *end;
  double value = strtod(optarg, &end);
  if (end == optarg || *end || !(value >= least && value <= most))
    errx(2, "--%s %s: want a number from %g to %g", option, optarg, least, most);
  return value;
}

/// Leaves the images from argv[optind] on.
static struct options parse_options(int argc, char **argv) {
  static const struct option known[] = {
      {"weights", required_argument, nullptr, 'w'}, {"out", required_argument, nullptr, 'o'},
      {"dtype", required_argument, nullptr, 't'},   {"size", required_argument, nullptr, 'z'},
      {"score", required_argument, nullptr, 's'},   {"overlap", required_argument, nullptr, 'v'},
      {"help", no_argument, nullptr, 'h'},          {}};
  struct options options = {.type = WA_F32, .size = 640, .thresholds = {0.25F, 0.7F}};
  for (int letter; (letter = getopt_long(argc, argv, "", known, nullptr)) != -1;) {
    switch (letter) {
    case 'w':
      options.weights = optarg;
      break;
    case 'o':
      options.out = optarg;
      break;
    case 't':
      options.type = strcmp(optarg, "f32") == 0 ? WA_F32 : WA_F16;
      if (strcmp(optarg, wa_dtype_name(options.type)) != 0)
        errx(2, "--dtype %s: want f16 or f32", optarg);
      break;
    case 'z':
      if (fmod(parse_number("size", COARSEST_CELL, 4096), COARSEST_CELL) != 0)
        errx(2, "--size %s: want a multiple of %d", optarg, COARSEST_CELL);
      options.size = (int)strtod(optarg, nullptr);
      break;
    case 's':
      options.thresholds.score = (float)parse_number("score", 0, 1);
      break;
    case 'v':
      options.thresholds.overlap = (float)parse_number("overlap", 0, 1);
      break;
    default:
      fputs(usage, letter == 'h' ? stdout : stderr);
      exit(letter == 'h' ? 0 : 2);
    }
  }
  if (!options.weights || optind == argc) {
    fputs(usage, stderr);
    errx(2, "want weights and an image");
  }
  return options;
}

/// The side that the network sees: scaled, and then padded to whole cells.
static int input_side(int side, double scale) {
  return (int)ceil(fmax(rint(side * scale), 1) / COARSEST_CELL) * COARSEST_CELL;
}

/// Sets `place` to where the picture lay in the network's input.
static int detect(struct model *model, const struct options *options, const wa_image *picture,
                  struct detections *found, wa_box *place) {
  double scale = options->size / fmax(picture->width, picture->height);
  wa_image input;
  int result = wa_image_letterbox(picture, input_side(picture->width, scale),
                                  input_side(picture->height, scale), WA_FILTER_BILINEAR_ALIASED,
                                  0x727272, &input, place); // As in training.
  if (result < 0)
    return result;
  wa_pass *pass = wa_pass_create(0);
  wa_tensor *x = wa_nn_upload(pass, WA_U8, WA_DIMS(1, input.height, input.width, 3), input.pixels);
  x = wa_nn_binary(pass, WA_DIVIDE, wa_nn_cast(pass, x, model->type),
                   wa_nn_full(pass, model->type, WA_DIMS(1), 255));
  struct grid grids[GRIDS];
  model_forward(pass, model, wa_nn_transpose(pass, wa_nn_transpose(pass, x, 1, 3), 2, 3), grids);
  select_detections(pass, grids, options->thresholds, found);
  result = wa_run(wa_pass_finish(pass), nullptr);
  free(input.pixels);
  return result;
}

static double restore(double x, double start, double end, int size) {
  return x > start ? fmin((x - start) / (end - start), 1) * size : 0;
}

static wa_box in_picture(const float *sides, wa_box place, const wa_image *picture) {
  return (wa_box){restore(sides[0], place.left, place.right, picture->width),
                  restore(sides[1], place.top, place.bottom, picture->height),
                  restore(sides[2], place.left, place.right, picture->width),
                  restore(sides[3], place.top, place.bottom, picture->height)};
}

static int report(const struct model *model, const struct detections *found, wa_box place,
                  wa_image *picture) {
  static const uint32_t colours[] = {0xd92b2b, 0x1f6fe0, 0xf2b705, 0x8e3bd1, 0x00b3b3, 0x1e9e3e,
                                     0xf26b0f, 0xe03f9c, 0x9bd10f, 0x7a5230, 0x6fd0ff, 0x4a4ad9};
  for (const struct detection *one = found->best; one < found->best + found->count; one++) {
    wa_box box = in_picture(one->sides, place, picture);
    printf("%s %.3f %.0f %.0f %.0f %.0f\n", label_of(model, one->label).text, one->score, box.left,
           box.top, box.right, box.bottom);
  }
  int result = 0;
  for (int i = found->count - 1; i >= 0 && result == 0; i--) { // The best goes on top.
    const struct detection *one = &found->best[i];
    char caption[sizeof(struct label) + 8];
    snprintf(caption, sizeof caption, "%s %.2f", label_of(model, one->label).text, one->score);
    result = wa_image_draw_box(picture, in_picture(one->sides, place, picture),
                               colours[one->label % (sizeof colours / sizeof *colours)], caption);
  }
  return result;
}

/// `drawing` is NULL, or where to save the picture with its boxes.
static int process(struct model *model, const struct options *options, const char *path,
                   const char *drawing) {
  struct detections found = {};
  wa_image picture;
  wa_box place = {};
  int result = wa_image_read(path, &picture);
  if (result == 0)
    result = detect(model, options, &picture, &found, &place);
  if (result == 0 && found.is_broken)
    result = wa_fail(-ERANGE, "%s: the network's results are not finite in %s", path,
                     wa_dtype_name(model->type));
  if (result == 0)
    result = report(model, &found, place, &picture);
  if (result == 0 && found.is_cut)
    warnx("%s: these are only the best %d", path, MOST_DETECTIONS);
  if (result == 0 && drawing)
    result = wa_image_save_png(drawing, &picture);
  free(picture.pixels);
  return result;
}

static int compare_texts(const void *a, const void *b) {
  return strcmp(*(char *const *)a, *(char *const *)b);
}

/// Makes the folders above it too, and gives its absolute path.
static void make_folder(const char *folder, char full[PATH_MAX]) {
  char part[PATH_MAX];
  for (size_t end = 1; end <= strlen(folder) && end < sizeof part; end++) {
    if (folder[end] && folder[end] != '/')
      continue;
    snprintf(part, sizeof part, "%.*s", (int)end, folder);
    if (mkdir(part, 0777) < 0 && errno != EEXIST)
      err(1, "cannot create %s", part);
  }
  struct stat status;
  if (!realpath(folder, full) || stat(full, &status) < 0)
    err(1, "cannot create %s", folder);
  if (!S_ISDIR(status.st_mode))
    errx(2, "--out %s: want a folder, but that is a file", folder);
}

/// DIR/NAME.png for each NAME.jpg or the like. No drawing may replace another, or a picture.
static char **name_drawings(const char *folder, char **paths, int count) {
  char full_folder[PATH_MAX];
  make_folder(folder, full_folder);
  char **drawings = calloc(count, sizeof *drawings), **sorted = calloc(count, sizeof *sorted);
  if (!drawings || !sorted)
    errx(1, "out of memory");
  for (int i = 0; i < count; i++) {
    const char *slash = strrchr(paths[i], '/'), *name = slash ? slash + 1 : paths[i];
    const char *dot = strrchr(name, '.');
    int stem = (int)(dot && dot != name ? (size_t)(dot - name) : strlen(name));
    size_t bytes = strlen(full_folder) + stem + sizeof "/.png";
    if (!(sorted[i] = drawings[i] = malloc(bytes)))
      errx(1, "out of memory");
    snprintf(drawings[i], bytes, "%s/%.*s.png", full_folder[1] ? full_folder : "", stem, name);
  }
  qsort(sorted, count, sizeof *sorted, compare_texts);
  for (int i = 0; i < count; i++) {
    if (i > 0 && strcmp(sorted[i - 1], sorted[i]) == 0)
      errx(2, "two images would both be drawn in %s", sorted[i]);
    char full[PATH_MAX];
    if (realpath(paths[i], full) &&
        bsearch(&(char *){full}, sorted, count, sizeof *sorted, compare_texts))
      errx(2, "a drawing would replace %s; choose another --out", paths[i]);
  }
  free(sorted);
  return drawings;
}

int main(int argc, char **argv) {
  struct options options = parse_options(argc, argv);
  char **paths = argv + optind;
  int count = argc - optind, status = 0;
  char **drawings = options.out ? name_drawings(options.out, paths, count) : nullptr;
  wa_safetensors *weights;
  struct model model;
  if (wa_safetensors_open(options.weights, &weights) < 0)
    errx(1, "%s", wa_last_error());
  if (model_load(&model, weights, options.type) < 0)
    errx(1, "cannot load %s: %s", options.weights, wa_last_error());
  for (int i = 0; i < count; i++) {
    if (count > 1)
      printf("# %s\n", paths[i]);
    if (process(&model, &options, paths[i], drawings ? drawings[i] : nullptr) < 0) {
      warnx("%s", wa_last_error());
      status = 1;
    }
    if (fflush(stdout) != 0 || ferror(stdout))
      errx(1, "cannot write to standard output");
    if (drawings)
      free(drawings[i]);
  }
  free(drawings);
  model_release(&model);
  wa_safetensors_release(weights);
  return status;
}
