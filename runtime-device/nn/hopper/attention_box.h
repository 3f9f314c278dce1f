// What the Hopper attention kernels share: products of boxes, which are 64 positions by 64 columns.
#ifndef WA_NN_ATTENTION_BOX_H
#define WA_NN_ATTENTION_BOX_H

#include "nn/element.h"
#include "nn/hopper/attention_hopper.h"

#include <warpasync/hardware.h>

enum {
  BOX = WA__FLASH_BOX,
  SUMS = BOX / 2, ///< What a thread holds of a box of products. They are in two rows.
  STEPS = BOX / 16,
  MAX_BOXES = 2,
};

#define EACH(i, count) UNROLL for (int(i) = 0; (i) < wa_uniform(count); (i)++)
#define ROW_OF(i) ((i) / 2 % 2)

typedef char box[WA__FLASH_BOX_BYTES];

PART vector pack_eight(const float *values, wa_dtype type) {
  floats eight;
  EACH (i, 8)
    eight[i] = values[i];
  return pack(eight, type);
}

/// Starts the products of each row of `a` with each row of `b`, where both are `boxes` wide.
PART void start_pairs(wa_dtype type, int boxes, float *sums, box *a, box *b) {
  // The old sums are not needed, so their registers have been free.
  EACH (i, SUMS)
    sums[i] = __builtin_nondeterministic_value(sums[i]);
  wa_wgmma_begin(sums, SUMS);
  EACH (step, boxes * STEPS) {
    const char *row = a[step / STEPS] + (step % STEPS * 32);
    const char *column = b[step / STEPS] + (step % STEPS * 32);
    if (wa_uniform(type == WA_F16)) // NOLINT(bugprone-branch-clone): the text differs
      wa_wgmma(f16, 64, sums, step > 0, row, false, column, false);
    else
      wa_wgmma(bf16, 64, sums, step > 0, row, false, column, false);
  }
  wa_wgmma_commit();
}

PART void round_weights(wa_dtype type, uint32_t weights[STEPS][4], const float *sums) {
  EACH (step, STEPS) {
    vector pairs = pack_eight(&sums[step * 8], type);
    EACH (i, 4) {
      weights[step][i] = pairs[i];
      // Keeps the conversion ahead of the wa_wgmma_begin() that must follow it.
      __asm__ volatile("" : "+r"(weights[step][i]));
    }
  }
}

/// Starts to add the weighted rows of `rows`, which is `boxes` wide, to `result`.
PART void start_mixing(wa_dtype type, int boxes, float result[MAX_BOXES][SUMS],
                       uint32_t weights[STEPS][4], box *rows) {
  wa_wgmma_begin((float *)result, boxes * SUMS);
  EACH (step, STEPS)
    EACH (b, boxes) {
      const char *from = rows[b] + (step * 16 * 128);
      if (wa_uniform(type == WA_F16)) // NOLINT(bugprone-branch-clone): the text differs
        wa_wgmma_registers(f16, 64, result[b], true, weights[step], from, true);
      else
        wa_wgmma_registers(bf16, 64, result[b], true, weights[step], from, true);
    }
  wa_wgmma_commit();
}

/// A softmax so far, of a thread's two queries.
struct softmax {
  float most[2], total[2]; ///< `total` covers only this thread's keys.
};

/// The last key that `query` sees.
PART int last_key(int query, int reach, int keys) {
  return query + reach < keys ? query + reach : keys - 1;
}

/// Hides the scores that the queries from `query` on do not see of the keys from `key` on.
PART void hide_later_keys(float *scores, int query, int key, int reach, int keys) {
  if (wa_uniform(key + BOX - 1 > last_key(query, reach, keys))) {
    int last[2];
    EACH (row, 2)
      last[row] = last_key(query + wa_wgmma_row(2 * row), reach, keys) - key - wa_wgmma_column(0);
    EACH (i, SUMS)
      scores[i] = (i / 4 * 8) + (i % 2) <= last[ROW_OF(i)] ? scores[i] : -INFINITY;
  }
}

/// Turns scores into weights that are not yet normalised, and rescales `result` to suit them.
PART void exponentiate(struct softmax *softmax, float *scores, float scale, int boxes,
                       float result[MAX_BOXES][SUMS]) {
  float most[2] = {softmax->most[0], softmax->most[1]};
  float decay[2]; // What the rise of `most` does to the earlier weights.
  EACH (i, SUMS)
    most[ROW_OF(i)] = fmaxf(most[ROW_OF(i)], scores[i]);
  EACH (row, 2) {
    most[row] = fmaxf(most[row], butterfly(most[row], 1));
    most[row] = fmaxf(most[row], butterfly(most[row], 2));
    decay[row] = quick_exp2((softmax->most[row] - most[row]) * scale);
    softmax->most[row] = most[row];
    softmax->total[row] *= decay[row];
  }
  EACH (i, SUMS) {
    scores[i] = quick_exp2((scores[i] * scale) - (most[ROW_OF(i)] * scale));
    softmax->total[ROW_OF(i)] += scores[i];
    EACH (b, boxes)
      result[b][i] *= decay[ROW_OF(i)];
  }
}

/// Over the four threads that share a row.
PART float row_sum(float value) {
  value += butterfly(value, 1);
  return value + butterfly(value, 2);
}

#endif
