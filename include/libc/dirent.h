// Listing directories. opendir() and rewinddir() fetch all the entries, and block.
#ifndef WARPASYNC_LIBC_DIRENT_H
#define WARPASYNC_LIBC_DIRENT_H

#include <sys/types.h>

typedef struct wa__directory DIR;

struct dirent {
  ino_t d_ino;
  off_t d_off;
  unsigned short d_reclen;
  unsigned char d_type;
  char d_name[256];
};

#define _DIRENT_HAVE_D_TYPE 1
#define DT_UNKNOWN 0
#define DT_FIFO 1
#define DT_CHR 2
#define DT_DIR 4
#define DT_BLK 6
#define DT_REG 8
#define DT_LNK 10
#define DT_SOCK 12

DIR *opendir(const char *);
int closedir(DIR *);

/// Lanes may share a DIR: each entry goes to one, and lasts until rewinddir() or closedir().
struct dirent *readdir(DIR *);
void rewinddir(DIR *);

int scandir(const char *, struct dirent ***, int (*)(const struct dirent *),
            int (*)(const struct dirent **, const struct dirent **));
int alphasort(const struct dirent **, const struct dirent **);

int dirfd(DIR *) WA__REFUSED("a DIR holds a copy of the entries, and no descriptor");

#endif
