// Draws a scene as SVG: two panels, with the same scale.
#include "scene.h"

#include <err.h>
#include <math.h>

enum { PANEL = 480, MARGIN = 24, HEADING = 32 };

struct bounds {
  double least[2], most[2];
};

static void widen(struct bounds *bounds, const float *positions, const wa_dims *dims) {
  for (int64_t point = 0; point < dims->size[0]; point++)
    for (int axis = 0; axis < 2; axis++) {
      double at = positions[(point * dims->size[1]) + axis];
      bounds->least[axis] = fmin(bounds->least[axis], at);
      bounds->most[axis] = fmax(bounds->most[axis], at);
    }
}

static void draw_layer(FILE *file, const struct scene *scene, const struct bounds *bounds,
                       int panel, const float *positions, const char *colour) {
  const double *least = bounds->least, *most = bounds->most;
  double scale = (PANEL - (2 * MARGIN)) / fmax(most[0] - least[0], most[1] - least[1]);
  fprintf(file,
          "<g fill='%s' stroke='%s' stroke-width='0' "
          "transform='translate(%d %d) scale(%g %g) translate(%g %g)'>\n",
          colour, colour, (panel * PANEL) + (PANEL / 2), HEADING + (PANEL / 2), scale, -scale,
          -(least[0] + most[0]) / 2, -(least[1] + most[1]) / 2);
  scene->draw(file, positions, (int)scene->start->dims.size[0]);
  fputs("</g>\n", file);
}

void draw_scene(const char *path, const struct scene *scene, const float *target,
                const float *untrained, const float *trained) {
  const float *ends[] = {untrained, trained, target};
  struct bounds bounds = {{INFINITY, INFINITY}, {-INFINITY, -INFINITY}};
  for (int i = 0; i < 3; i++)
    widen(&bounds, ends[i], &scene->start->dims);
  FILE *file = fopen(path, "w");
  if (!file)
    err(1, "cannot create %s", path);
  fprintf(
      file,
      "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' "
      "font-size='16' text-anchor='middle'>\n<rect width='100%%' height='100%%' fill='white'/>\n",
      2 * PANEL, HEADING + PANEL);
  for (int panel = 0; panel < 2; panel++) {
    fprintf(file, "<text x='%d' y='%d'>%s training (the target is orange)</text>\n",
            (panel * PANEL) + (PANEL / 2), HEADING, panel ? "After" : "Before");
    draw_layer(file, scene, &bounds, panel, target, "#f5a742");
    draw_layer(file, scene, &bounds, panel, ends[panel], "#1f4e9c");
  }
  fputs("</svg>\n", file);
  bool has_failed = ferror(file);
  if (fclose(file) != 0 || has_failed)
    err(1, "cannot write %s", path);
}
