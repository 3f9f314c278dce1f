// Constants for wa_shutdown(). Sockets are made by wa_listen() and wa_connect(), in <warpasync.h>.
#ifndef WARPASYNC_LIBC_SYS_SOCKET_H
#define WARPASYNC_LIBC_SYS_SOCKET_H

#include <sys/types.h>

#define SHUT_RD 0
#define SHUT_WR 1
#define SHUT_RDWR 2

int socket(int, int, int) WA__REFUSED("use wa_listen() or wa_connect(), from <warpasync.h>");

#endif
