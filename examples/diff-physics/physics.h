// What the kernels and the host both know of the two simulations.
#ifndef DIFF_PHYSICS_PHYSICS_H
#define DIFF_PHYSICS_PHYSICS_H

/// The beam is two rows of unit masses, which are numbered along it. The first two are fixed.
enum { MASSES = 32, FIXED_MASSES = 2, SPRINGS_EACH = 3, BEAM_STEPS = 400 };

/// The mass at the other end of a spring: across the beam, along it, or on the diagonal. A spring
/// that would lead beyond the tip is left out.
static inline int far_end(int mass, int spring) {
  return (mass + (spring ? 2 : 0)) ^ (spring != 1);
}

/// Gravity takes a warp for each body.
enum { BODIES_IN_BLOCK = 4 };

#endif
