/// Complex mathematics. long double is double.
#ifndef WARPASYNC_LIBC_COMPLEX_H
#define WARPASYNC_LIBC_COMPLEX_H

#define complex _Complex
#define _Complex_I __builtin_complex(0.0F, 1.0F)
#define I _Complex_I

#define CMPLX(x, y) __builtin_complex((double)(x), (double)(y))
#define CMPLXF(x, y) __builtin_complex((float)(x), (float)(y))
#define CMPLXL(x, y) __builtin_complex((long double)(x), (long double)(y))

// NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type.
#define WA__DECLARE_COMPLEX(real, suffix)                                                          \
  real _Complex cacos##suffix(real _Complex);                                                      \
  real _Complex casin##suffix(real _Complex);                                                      \
  real _Complex catan##suffix(real _Complex);                                                      \
  real _Complex ccos##suffix(real _Complex);                                                       \
  real _Complex csin##suffix(real _Complex);                                                       \
  real _Complex ctan##suffix(real _Complex);                                                       \
  real _Complex cacosh##suffix(real _Complex);                                                     \
  real _Complex casinh##suffix(real _Complex);                                                     \
  real _Complex catanh##suffix(real _Complex);                                                     \
  real _Complex ccosh##suffix(real _Complex);                                                      \
  real _Complex csinh##suffix(real _Complex);                                                      \
  real _Complex ctanh##suffix(real _Complex);                                                      \
  real _Complex cexp##suffix(real _Complex);                                                       \
  real _Complex clog##suffix(real _Complex);                                                       \
  real _Complex csqrt##suffix(real _Complex);                                                      \
  real _Complex conj##suffix(real _Complex);                                                       \
  real _Complex cproj##suffix(real _Complex);                                                      \
  real _Complex cpow##suffix(real _Complex, real _Complex);                                        \
  real cabs##suffix(real _Complex);                                                                \
  real carg##suffix(real _Complex);                                                                \
  real cimag##suffix(real _Complex);                                                               \
  real creal##suffix(real _Complex);
// NOLINTEND(bugprone-macro-parentheses)

WA__DECLARE_COMPLEX(float, f)
WA__DECLARE_COMPLEX(double, )
WA__DECLARE_COMPLEX(long double, l)
#undef WA__DECLARE_COMPLEX

#endif
