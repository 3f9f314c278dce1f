// Two simulations, each with the kernel that takes a gradient back through it. host/ makes
// operations of them.
//
// USES: nn
// HOST: host/main.c host/beam.c host/gravity.c host/check.c host/picture.c host/target.c
// HOST: ../common/training/loop.c ../common/training/curve.c
// BINDINGS: physics-kernels.h
#include "physics.h"

#include <math.h>
#include <warpasync.h>

// A beam of masses and springs. One warp runs all its steps, with a lane for each mass.

typedef float xy __attribute__((ext_vector_type(2)));

static constexpr float stiffness = 4000, step_time = 0.01F, damping = 0.99F, weight = 1;

static float dot(xy a, xy b) { return (a.x * b.x) + (a.y * b.y); }

static xy of_mass(xy value, int mass) { return wa_shuffle(value, mass % MASSES); }

/// `pull` on this mass, less that of the spring whose far end it is.
static xy with_reaction(xy pull, int spring) {
  int mass = wa_lane();
  pull = far_end(mass, spring) < MASSES ? pull : 0;
  // The first masses wrap around to the springs that are left out.
  return pull - of_mass(pull, (mass + (spring ? MASSES - 2 : 0)) ^ (spring != 1));
}

/// `path` [BEAM_STEPS][MASSES] gets the positions before each step, and `end` those after the last.
__warp_kernel void swing(const float *start, const float *lengths, float *path, float *end) {
  int mass = wa_lane();
  xy position = ((const xy *)start)[mass], velocity = 0;
  for (int step = 0; step < BEAM_STEPS; step++) {
    ((xy *)path)[(step * MASSES) + mass] = position;
    xy force = {0, -weight};
    for (int spring = 0; spring < SPRINGS_EACH; spring++) {
      xy span = of_mass(position, far_end(mass, spring)) - position;
      float slack = lengths[(mass * SPRINGS_EACH) + spring] / sqrtf(dot(span, span));
      force += with_reaction(stiffness * (1 - slack) * span, spring);
    }
    velocity = (float)(mass >= FIXED_MASSES) * ((damping * velocity) + (step_time * force));
    position += step_time * velocity;
  }
  ((xy *)end)[mass] = position;
}

/// Undoes the steps, last first. Each d_x is the gradient of the loss with respect to x.
__warp_kernel void swing_back(const float *path, const float *lengths, const float *d_end,
                              float *d_start, float *d_lengths) {
  int mass = wa_lane();
  xy d_position = ((const xy *)d_end)[mass], d_velocity = 0;
  float d_length[SPRINGS_EACH] = {};
  for (int step = BEAM_STEPS - 1; step >= 0; step--) {
    xy position = ((const xy *)path)[(step * MASSES) + mass];
    d_velocity = (float)(mass >= FIXED_MASSES) * (d_velocity + (step_time * d_position));
    xy d_force = step_time * d_velocity;
    d_velocity *= damping;
    for (int spring = 0; spring < SPRINGS_EACH; spring++) {
      xy span = of_mass(position, far_end(mass, spring)) - position;
      xy d_pull = stiffness * (d_force - of_mass(d_force, far_end(mass, spring)));
      float distance = sqrtf(dot(span, span)), along = dot(span, d_pull) / distance;
      float slack = lengths[(mass * SPRINGS_EACH) + spring] / distance;
      d_position -=
          with_reaction(((1 - slack) * d_pull) + (slack * along / distance * span), spring);
      d_length[spring] -= along;
    }
  }
  ((xy *)d_start)[mass] = d_position;
  for (int spring = 0; spring < SPRINGS_EACH; spring++)
    d_lengths[(mass * SPRINGS_EACH) + spring] =
        far_end(mass, spring) < MASSES ? d_length[spring] : 0;
}

// Gravity between every two bodies, softened at short distances. The lanes of a body's warp share
// the other bodies out.

typedef float xyz __attribute__((ext_vector_type(3)));

static constexpr float softening = 0.15F;

static float dot3(xyz a, xyz b) { return (a.x * b.x) + (a.y * b.y) + (a.z * b.z); }

static xyz row_of(const float *rows, int body) {
  return (xyz){rows[3 * body], rows[(3 * body) + 1], rows[(3 * body) + 2]};
}

static void store_sum(float *rows, int body, xyz share) {
  xyz sum = {wa_sum(share.x), wa_sum(share.y), wa_sum(share.z)};
  if (wa_lane() < 3)
    rows[(3 * body) + wa_lane()] = sum[wa_lane()];
}

static int own_body(void) {
  return (int)((wa_block_index(0) * BODIES_IN_BLOCK) + (wa_thread_index(0) / 32));
}

static float nearness(xyz span) { return 1 / sqrtf(dot3(span, span) + (softening * softening)); }

static xyz attraction(const float *positions, const float *masses, int count, int body) {
  xyz sum = 0;
  for (int other = wa_lane(); other < count; other += 32) {
    xyz span = row_of(positions, other) - row_of(positions, body);
    float near = nearness(span);
    sum += masses[other] * near * near * near * span;
  }
  return sum;
}

__warp_kernel void attract(const float *positions, const float *masses, int count,
                           float *accelerations) {
  int body = own_body();
  if (body < count)
    store_sum(accelerations, body, attraction(positions, masses, count, body));
}

typedef float xyz_and_mass __attribute__((ext_vector_type(4)));

/// Moving a body changes both its own acceleration and each other's.
static xyz_and_mass influence(const float *positions, const float *masses,
                              const float *d_accelerations, int count, int body) {
  xyz_and_mass sum = 0;
  for (int other = wa_lane(); other < count; other += 32) {
    xyz span = row_of(positions, other) - row_of(positions, body);
    xyz d_other = row_of(d_accelerations, other);
    xyz d_pull = (masses[body] * d_other) - (masses[other] * row_of(d_accelerations, body));
    float near = nearness(span), cube = near * near * near;
    sum.xyz += cube * (d_pull - (3 * near * near * dot3(span, d_pull) * span));
    sum.w -= cube * dot3(span, d_other);
  }
  return sum;
}

__warp_kernel void attract_back(const float *positions, const float *masses,
                                const float *d_accelerations, int count, float *d_positions,
                                float *d_masses) {
  int body = own_body();
  if (body >= count)
    return;
  xyz_and_mass share = influence(positions, masses, d_accelerations, count, body);
  store_sum(d_positions, body, share.xyz);
  float d_mass = wa_sum(share.w);
  if (wa_leader())
    d_masses[body] = d_mass;
}
