#include "nn/conv_hopper.h"

#include <math.h>

extern const wa_module wa__nn_conv_hopper;

enum { STAGES = 3, RING_BYTES = 200 << 10 };

static int least(int64_t a, int64_t b) { return (int)(a < b ? a : b); }

struct wa__conv_terms wa__conv_terms(const struct wa__filter *filter) {
  int64_t pairs = wa__divide_up(filter->inputs, WA__CONV_PAIR);
  return (struct wa__conv_terms){
      .run = wa__divisor(pairs % 4 ? (int)pairs : 4),
      .across = wa__divisor(filter->size[1]),
      .down = wa__divisor(filter->size[0]),
      .slices = (int)wa__divide_up(pairs * filter->size[0] * filter->size[1], 4),
      .boxes = (int)wa__divide_up(filter->outputs, WA__CONV_BOX)};
}

static int64_t count_tiles(const struct wa__image_job *job, struct wa__conv_terms terms,
                           struct wa__conv_tiling tiling) {
  return wa__divide_up(job->pixels, (int64_t)tiling.bands * WA__CONV_BOX) * job->groups *
         (terms.boxes / tiling.boxes);
}

static int count_stages(struct wa__conv_terms terms, struct wa__conv_tiling tiling) {
  return least(least(tiling.stages, wa__divide_up(terms.slices, tiling.parts)),
               RING_BYTES / (tiling.boxes * tiling.parts * WA__CONV_BOX_BYTES));
}

/// A rough time, fitted on an H100, which serves to rank the choices. A multiprocessor is bound
/// either by the instructions of all its warpgroups, or by the latency of one.
static double estimate_ns(const wa_pass *pass, const struct wa__image_job *job,
                          struct wa__conv_terms terms, struct wa__conv_tiling tiling) {
  int64_t blocks = wa__divide_up(count_tiles(job, terms, tiling), pass->info.multiprocessors);
  int64_t waves = wa__divide_up(blocks, (6 - tiling.boxes) / (tiling.bands * tiling.parts));
  double boxes = tiling.boxes, rounds = (double)wa__divide_up(terms.slices, tiling.parts);
  double band_ns = (terms.slices * (70 + (70 * boxes))) + (tiling.parts * (200 + (100 * boxes)));
  double busy_ns = (double)blocks * ((tiling.bands * band_ns) + (terms.slices * boxes * 8));
  double ends_ns = (tiling.parts > 1 ? 1200 : 800) + (100 * tiling.bands * tiling.parts);
  double waiting_ns = (double)waves * ((rounds * (170 + (70 * boxes))) + ends_ns);
  return fmax(busy_ns, waiting_ns) + (0.25 * fmin(busy_ns, waiting_ns));
}

static struct wa__conv_tiling choose_tiling(const wa_pass *pass, const struct wa__image_job *job,
                                            struct wa__conv_terms terms) {
  struct wa__conv_tiling best = {1, 1, 1, STAGES};
  double best_ns = INFINITY;
  for (int boxes = 1; boxes <= 2 - (terms.boxes % 2); boxes++)
    for (int bands = 1; bands <= WA__CONV_WARPGROUPS; bands++)
      for (int parts = 1; parts <= least(WA__CONV_WARPGROUPS / bands, terms.slices); parts++) {
        struct wa__conv_tiling tiling = {boxes, bands, parts, STAGES};
        double ns = estimate_ns(pass, job, terms, tiling);
        if (ns < best_ns)
          best = tiling, best_ns = ns;
      }
  return best;
}

/// The kernel finds each tap by a 32-bit count of octets. So it also needs the strides of axes of
/// size 1, which may be anything, to be 0.
static bool prepare_strides(wa_pass *pass, struct wa__image_job *job) {
  job->x.row *= job->x.height > 1;
  job->x.column *= job->x.width > 1;
  double span = ((job->size[0] - 1.0) * job->window.dilation[0] * fabs((double)job->x.row)) +
                ((job->size[1] - 1.0) * job->window.dilation[1] * fabs((double)job->x.column));
  if (span > 0x1p33)
    wa__pass_fail(pass, -EFBIG,
                  "Conv2d: a window spans %.0f elements of the input; the most is 2^33", span);
  return wa__pass_ok(pass);
}

void wa__launch_tiles(wa_pass *pass, const struct wa__image_job *job, struct wa__conv_terms terms,
                      struct wa__conv_tiling tiling) {
  if (!tiling.boxes)
    tiling = choose_tiling(pass, job, terms);
  tiling.boxes = terms.boxes % tiling.boxes ? 1 : tiling.boxes;
  tiling.parts = least(tiling.parts, terms.slices);
  struct wa__conv_tiles tiles = {.job = *job,
                                 .terms = terms,
                                 .across = wa__divisor(terms.boxes / tiling.boxes),
                                 .groups = wa__divisor(job->groups),
                                 .bands = wa__divisor(tiling.bands),
                                 .parts = tiling.parts,
                                 .stages = count_stages(terms, tiling)};
  // The ring is also where the parts hand over their sums, as f32.
  int ring = tiles.stages * tiling.parts, sums = 2 * (tiling.parts - 1) * tiling.bands;
  wa_shape shape = wa_shape_1d(count_tiles(job, terms, tiling), 128L * tiling.bands * tiling.parts);
  shape.shared_bytes =
      WA__CONV_ALIGNMENT + ((ring > sums ? ring : sums) * tiling.boxes * WA__CONV_BOX_BYTES);
  if (prepare_strides(pass, &tiles.job))
    wa__pass_launch(pass, &wa__nn_conv_hopper, tiling.boxes == 1 ? "convolve_64" : "convolve_128",
                    shape, tiles);
}

static bool is_in_vectors(struct wa__pixels addend) { return !addend.data || addend.in_vectors; }

bool wa__launch_depthwise_3x3(wa_pass *pass, const struct wa__image_job *job) {
  bool suits = (pass->info.capability == 90 || !pass->info.is_gpu) && job->type != WA_F32 &&
               job->size[0] == 3 && job->size[1] == 3 && job->outputs % WA__OCTET == 0 &&
               job->x.in_vectors && job->to.in_vectors && is_in_vectors(job->add_before) &&
               is_in_vectors(job->add_after);
  if (suits)
    wa__launch_octets(pass, &wa__nn_conv_hopper, "convolve_depthwise_3x3", job);
  return suits;
}
