// What a fragment of device code in the manual may assume.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <warpasync.h>
#include <warpasync/hardware.h>

#define FRAGMENT __warp_async int fragment(void)
