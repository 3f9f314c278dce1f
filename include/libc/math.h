/// Real mathematics. long double is double. No function sets errno, and rounding is to nearest.
#ifndef WARPASYNC_LIBC_MATH_H
#define WARPASYNC_LIBC_MATH_H

#include <bits/features.h>

typedef float float_t;
typedef double double_t;

#define HUGE_VAL __builtin_huge_val()
#define HUGE_VALF __builtin_huge_valf()
#define HUGE_VALL __builtin_huge_vall()
#ifndef INFINITY // float.h has these too
#define INFINITY (__builtin_inff())
#endif
#ifndef NAN
#define NAN (__builtin_nanf(""))
#endif

#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define FP_ILOGB0 (-2147483647 - 1)
#define FP_ILOGBNAN (-2147483647 - 1)

#define MATH_ERRNO 1
#define MATH_ERREXCEPT 2
#define math_errhandling 0

#ifdef WA__POSIX_NAMES
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.434294481903251827651
#define M_LN2 0.693147180559945309417
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 1.57079632679489661923
#define M_PI_4 0.785398163397448309616
#define M_1_PI 0.318309886183790671538
#define M_2_PI 0.636619772367581343076
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 0.707106781186547524401
#endif

#define fpclassify(x) __builtin_fpclassify(FP_NAN, FP_INFINITE, FP_NORMAL, FP_SUBNORMAL, FP_ZERO, x)
#define isfinite(x) __builtin_isfinite(x)
#define isinf(x) __builtin_isinf_sign(x)
#define isnan(x) __builtin_isnan(x)
#define isnormal(x) __builtin_isnormal(x)
#define signbit(x) __builtin_signbit(x)
#define isgreater(x, y) __builtin_isgreater(x, y)
#define isgreaterequal(x, y) __builtin_isgreaterequal(x, y)
#define isless(x, y) __builtin_isless(x, y)
#define islessequal(x, y) __builtin_islessequal(x, y)
#define islessgreater(x, y) __builtin_islessgreater(x, y)
#define isunordered(x, y) __builtin_isunordered(x, y)

// NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type.
#define WA__DECLARE_MATH(real, suffix)                                                             \
  real acos##suffix(real);                                                                         \
  real asin##suffix(real);                                                                         \
  real atan##suffix(real);                                                                         \
  real cos##suffix(real);                                                                          \
  real sin##suffix(real);                                                                          \
  real tan##suffix(real);                                                                          \
  real acosh##suffix(real);                                                                        \
  real asinh##suffix(real);                                                                        \
  real atanh##suffix(real);                                                                        \
  real cosh##suffix(real);                                                                         \
  real sinh##suffix(real);                                                                         \
  real tanh##suffix(real);                                                                         \
  real exp##suffix(real);                                                                          \
  real exp2##suffix(real);                                                                         \
  real expm1##suffix(real);                                                                        \
  real log##suffix(real);                                                                          \
  real log10##suffix(real);                                                                        \
  real log1p##suffix(real);                                                                        \
  real log2##suffix(real);                                                                         \
  real logb##suffix(real);                                                                         \
  real cbrt##suffix(real);                                                                         \
  real sqrt##suffix(real);                                                                         \
  real fabs##suffix(real);                                                                         \
  real erf##suffix(real);                                                                          \
  real erfc##suffix(real);                                                                         \
  real lgamma##suffix(real);                                                                       \
  real tgamma##suffix(real);                                                                       \
  real ceil##suffix(real);                                                                         \
  real floor##suffix(real);                                                                        \
  real nearbyint##suffix(real);                                                                    \
  real rint##suffix(real);                                                                         \
  real round##suffix(real);                                                                        \
  real trunc##suffix(real);                                                                        \
  real atan2##suffix(real, real);                                                                  \
  real hypot##suffix(real, real);                                                                  \
  real pow##suffix(real, real);                                                                    \
  real fmod##suffix(real, real);                                                                   \
  real remainder##suffix(real, real);                                                              \
  real copysign##suffix(real, real);                                                               \
  real nextafter##suffix(real, real);                                                              \
  real fdim##suffix(real, real);                                                                   \
  real fmax##suffix(real, real);                                                                   \
  real fmin##suffix(real, real);                                                                   \
  real fma##suffix(real, real, real);                                                              \
  real nexttoward##suffix(real, long double);                                                      \
  real remquo##suffix(real, real, int *);                                                          \
  real frexp##suffix(real, int *);                                                                 \
  real modf##suffix(real, real *);                                                                 \
  real ldexp##suffix(real, int);                                                                   \
  real scalbn##suffix(real, int);                                                                  \
  real scalbln##suffix(real, long);                                                                \
  real nan##suffix(const char *);                                                                  \
  int ilogb##suffix(real);                                                                         \
  long lrint##suffix(real);                                                                        \
  long lround##suffix(real);                                                                       \
  long long llrint##suffix(real);                                                                  \
  long long llround##suffix(real);
// NOLINTEND(bugprone-macro-parentheses)

WA__DECLARE_MATH(float, f)
WA__DECLARE_MATH(double, )
WA__DECLARE_MATH(long double, l)
#undef WA__DECLARE_MATH

#ifdef WA__C23_NAMES
float exp10f(float);
double exp10(double);
long double exp10l(long double);
float roundevenf(float);
double roundeven(double);
long double roundevenl(long double);
#endif

#ifdef WA__POSIX_NAMES
float lgammaf_r(float, int *);
double lgamma_r(double, int *);
long double lgammal_r(long double, int *);
void sincosf(float, float *, float *);
void sincos(double, double *, double *);
void sincosl(long double, long double *, long double *);
#endif

#endif
