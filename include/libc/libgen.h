// The parts of a path.
#ifndef WARPASYNC_LIBC_LIBGEN_H
#define WARPASYNC_LIBC_LIBGEN_H

char *basename(char *);
char *dirname(char *);

#endif
