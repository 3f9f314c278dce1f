// Refused by name. The header exists so that code which only includes it builds.
#ifndef WARPASYNC_LIBC_DLFCN_H
#define WARPASYNC_LIBC_DLFCN_H

#include <bits/features.h>

#define RTLD_LAZY 1
#define RTLD_NOW 2

#define WA__NO_LOADING WA__REFUSED("a GPU program is linked whole, and can load no more code")
void *dlopen(const char *, int) WA__NO_LOADING;
void *dlsym(void *, const char *) WA__NO_LOADING;
int dlclose(void *) WA__NO_LOADING;
char *dlerror(void) WA__NO_LOADING;

#endif
