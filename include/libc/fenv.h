/// A GPU always rounds to nearest and keeps no exception flags, so only fegetround() works.
#ifndef WARPASYNC_LIBC_FENV_H
#define WARPASYNC_LIBC_FENV_H

#include <bits/features.h>

typedef int fenv_t;
typedef int fexcept_t;

#define FE_ALL_EXCEPT 0
#define FE_TONEAREST 0
#define FE_DFL_ENV ((const fenv_t *)-1)

int fegetround(void);

#define WA__NO_FENV WA__REFUSED("a GPU has no floating-point environment")
WA__NO_FENV int fesetround(int);
WA__NO_FENV int feclearexcept(int);
WA__NO_FENV int feraiseexcept(int);
WA__NO_FENV int fetestexcept(int);
WA__NO_FENV int fegetexceptflag(fexcept_t *, int);
WA__NO_FENV int fesetexceptflag(const fexcept_t *, int);
WA__NO_FENV int fegetenv(fenv_t *);
WA__NO_FENV int feholdexcept(fenv_t *);
WA__NO_FENV int fesetenv(const fenv_t *);
WA__NO_FENV int feupdateenv(const fenv_t *);
#undef WA__NO_FENV

#endif
