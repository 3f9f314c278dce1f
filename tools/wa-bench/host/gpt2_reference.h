// GPT-2 in double precision, as the plainest loops.
#ifndef WA_BENCH_GPT2_REFERENCE_H
#define WA_BENCH_GPT2_REFERENCE_H

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <warpasync/nn_files.h>

static inline const float *reference_vector(const wa_gpt2_weights *model, uint64_t offset) {
  return (const float *)((const char *)model->data + offset);
}

static inline void reference_row(const wa_gpt2_weights *model, const wa_gpt2_matrix *matrix,
                                 size_t row, float *weights) {
  wa_dtype dtype = model->dtype == WA_I4 && matrix == &model->positions ? WA_F16 : model->dtype;
  const uint8_t *data = model->data;
  size_t start = row * matrix->columns;
  const uint8_t *stored = data + matrix->weights + (start * wa_dtype_bits(dtype) / 8);
  if (dtype != WA_I4) {
    wa_convert(weights, WA_F32, stored, dtype, matrix->columns);
    return;
  }
  float scale = 0;
  for (int i = 0; i < matrix->columns; i++) {
    if (i % model->group == 0)
      wa_convert(&scale, WA_F32, data + matrix->scales + ((start + i) / model->group * 2), WA_F16,
                 1);
    weights[i] = (float)((stored[i / 2] >> (i % 2 * 4) & 15) - 8) * scale;
  }
}

struct reference_product {
  const wa_gpt2_weights *model;
  const wa_gpt2_matrix *matrix;
  size_t count;
  const double *x;
  double *y;
};

static inline void *reference_add_share(void *share) {
  const struct reference_product *product = share;
  const wa_gpt2_weights *model = product->model;
  const wa_gpt2_matrix *matrix = product->matrix;
  float *weights = malloc(matrix->columns * sizeof *weights);
  for (int row = 0; row < matrix->rows; row++) {
    reference_row(model, matrix, row, weights);
    for (size_t at = 0; at < product->count; at++) {
      double sum = matrix == &model->head ? 0 : reference_vector(model, matrix->bias)[row];
      for (int i = 0; i < matrix->columns; i++)
        sum += weights[i] * product->x[(at * matrix->columns) + i];
      product->y[(at * matrix->rows) + row] += sum;
    }
  }
  free(weights);
  return nullptr;
}

// Multiplies `count` vectors, and adds the results to `y`. Threads take a share of them each.
static inline void reference_add_product(const wa_gpt2_weights *model, const wa_gpt2_matrix *matrix,
                                         size_t count, const double *x, double *y) {
  size_t mine = count > 16 ? 16 : count;
  struct reference_product share = {model, matrix, mine, x, y};
  pthread_t thread;
  bool is_apart =
      mine < count && pthread_create(&thread, nullptr, reference_add_share, &share) == 0;
  if (mine < count)
    reference_add_product(model, matrix, count - mine, x + (mine * matrix->columns),
                          y + (mine * matrix->rows));
  if (is_apart)
    pthread_join(thread, nullptr);
  else
    reference_add_share(&share);
}

// A LayerNorm and then a matrix, on `count` vectors. The caller frees the result.
static inline double *reference_project(const wa_gpt2_weights *model, const wa_gpt2_norm *norm,
                                        const wa_gpt2_matrix *matrix, size_t count,
                                        const double *x) {
  int width = model->config.width;
  double *normal = calloc(count * width, sizeof *normal);
  for (size_t at = 0; at < count; at++, x += width) {
    double mean = 0, variance = model->config.epsilon;
    for (int i = 0; i < width; i++)
      mean += x[i] / width;
    for (int i = 0; i < width; i++)
      variance += (x[i] - mean) * (x[i] - mean) / width;
    for (int i = 0; i < width; i++)
      normal[(at * width) + i] =
          ((x[i] - mean) / sqrt(variance) * reference_vector(model, norm->gain)[i]) +
          reference_vector(model, norm->bias)[i];
  }
  double *y = calloc(count * matrix->rows, sizeof *y);
  reference_add_product(model, matrix, count, normal, y);
  free(normal);
  return y;
}

// The caller frees the result.
static inline double *reference_attend(const wa_gpt2_config *config, size_t count,
                                       const double *qkv) {
  size_t width = config->width, size = width / config->heads;
  double *mixed = calloc(count * width, sizeof *mixed);
  for (size_t at = 0; at < count; at++) {
    for (size_t start = 0; start < width; start += size) {
      double mass = 0, *sums = mixed + (at * width) + start;
      for (size_t past = 0; past <= at; past++) {
        const double *key = qkv + (past * 3 * width) + width + start;
        double score = 0;
        for (size_t i = 0; i < size; i++)
          score += qkv[(at * 3 * width) + start + i] * key[i];
        double weight = exp(score / sqrt((double)size));
        mass += weight;
        for (size_t i = 0; i < size; i++)
          sums[i] += weight * key[width + i];
      }
      for (size_t i = 0; i < size; i++)
        sums[i] /= mass;
    }
  }
  return mixed;
}

// Gives the logits after each of the tokens from `first` on, for the caller to free. `depths` is
// NULL, or for each token how many layers change it; it still has keys and values in the rest.
static inline double *reference_logits(const wa_gpt2_weights *model, const int32_t *tokens,
                                       const int32_t *depths, size_t first, size_t count) {
  const wa_gpt2_config *config = &model->config;
  size_t width = config->width;
  double *x = calloc(count * width, sizeof *x), *before = calloc(count * width, sizeof *x);
  float *rows = calloc(2 * width, sizeof *rows);
  for (size_t at = 0; at < count; at++) {
    reference_row(model, &model->tokens, tokens[at], rows);
    reference_row(model, &model->positions, at, rows + width);
    for (size_t i = 0; i < width; i++)
      x[(at * width) + i] = (double)rows[i] + rows[width + i];
  }
  for (int depth = 0; depth < config->layers; depth++) {
    const wa_gpt2_layer *layer = &model->layers[depth];
    for (size_t i = 0; i < count * width; i++)
      before[i] = x[i];
    double *qkv = reference_project(model, &layer->attention_norm, &layer->qkv, count, x);
    double *mixed = reference_attend(config, count, qkv);
    reference_add_product(model, &layer->attention_out, count, mixed, x);
    double *hidden = reference_project(model, &layer->mlp_norm, &layer->mlp_in, count, x);
    for (double *h = hidden; h < hidden + (count * config->mlp_width); h++)
      *h *= (1 + tanh(0.7978845608028654 * (*h + (0.044715 * *h * *h * *h)))) / 2;
    reference_add_product(model, &layer->mlp_out, count, hidden, x);
    for (size_t i = 0; depths && i < count * width; i++)
      if (depths[i / width] <= depth)
        x[i] = before[i];
    free(qkv);
    free(mixed);
    free(hidden);
  }
  double *logits = reference_project(model, &model->final_norm, &model->head, count - first,
                                     x + (first * width));
  free(x);
  free(before);
  free(rows);
  return logits;
}

#endif
