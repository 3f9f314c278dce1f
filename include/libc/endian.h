// Byte order. Both back ends are little-endian.
#ifndef WARPASYNC_LIBC_ENDIAN_H
#define WARPASYNC_LIBC_ENDIAN_H

#include <stdint.h>

#define __LITTLE_ENDIAN 1234
#define __BIG_ENDIAN 4321
#define __BYTE_ORDER __LITTLE_ENDIAN
#define LITTLE_ENDIAN __LITTLE_ENDIAN
#define BIG_ENDIAN __BIG_ENDIAN
#define BYTE_ORDER __BYTE_ORDER

#define htole16(x) ((uint16_t)(x))
#define le16toh(x) ((uint16_t)(x))
#define htobe16(x) ((uint16_t)__builtin_bswap16(x))
#define be16toh(x) htobe16(x)

#define htole32(x) ((uint32_t)(x))
#define le32toh(x) ((uint32_t)(x))
#define htobe32(x) ((uint32_t)__builtin_bswap32(x))
#define be32toh(x) htobe32(x)

#define htole64(x) ((uint64_t)(x))
#define le64toh(x) ((uint64_t)(x))
#define htobe64(x) ((uint64_t)__builtin_bswap64(x))
#define be64toh(x) htobe64(x)

#endif
