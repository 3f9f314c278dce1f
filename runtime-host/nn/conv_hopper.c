#include "nn/conv_hopper.h"

extern const wa_module wa__nn_conv_hopper;

enum { RING_BYTES = 200 << 10 };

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

static struct wa__conv_tiling choose_tiling(const wa_pass *pass, const struct wa__image_job *job,
                                            struct wa__conv_terms terms) {
  int64_t units = count_tiles(job, terms, (struct wa__conv_tiling){.boxes = 1, .bands = 1});
  int64_t each = wa__divide_up(units, pass->info.multiprocessors);
  int boxes = each > 2 && terms.boxes % 2 == 0 ? 2 : 1,
      bands = least(wa__divide_up(each, boxes), 4);
  return (struct wa__conv_tiling){boxes, bands, least(4 / bands, (terms.slices + 1) / 2), 4};
}

void wa__launch_tiles(wa_pass *pass, const struct wa__image_job *job, struct wa__conv_terms terms,
                      struct wa__conv_tiling tiling) {
  if (!tiling.boxes)
    tiling = choose_tiling(pass, job, terms);
  tiling.boxes = terms.boxes % tiling.boxes ? 1 : tiling.boxes;
  int parts = least(tiling.parts, terms.slices);
  int stage_bytes = tiling.boxes * parts * WA__CONV_BOX_BYTES;
  int stages =
      least(least(tiling.stages, wa__divide_up(terms.slices, parts)), RING_BYTES / stage_bytes);
  struct wa__conv_tiles tiles = {.job = *job,
                                 .terms = terms,
                                 .across = wa__divisor(terms.boxes / tiling.boxes),
                                 .groups = wa__divisor(job->groups),
                                 .bands = wa__divisor(tiling.bands),
                                 .parts = parts,
                                 .stages = stages};
  // The ring is also where the parts hand over their sums, as f32.
  int ring_bytes = stages * stage_bytes;
  int sum_bytes = (parts - 1) * tiling.bands * tiling.boxes * 2 * WA__CONV_BOX_BYTES;
  wa_shape shape = wa_shape_1d(count_tiles(job, terms, tiling), 128L * tiling.bands * parts);
  shape.shared_bytes = WA__CONV_ALIGNMENT + (ring_bytes > sum_bytes ? ring_bytes : sum_bytes);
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
