#pragma once
#include <machine/endian.h>
#include <stdint.h>

#define bswap16(x) __builtin_bswap16(x)
#define bswap32(x) __builtin_bswap32(x)
#define bswap64(x) __builtin_bswap64(x)
#define htobe16(x) bswap16(x)
#define htobe32(x) bswap32(x)
#define htobe64(x) bswap64(x)
#define be16toh(x) bswap16(x)
#define be32toh(x) bswap32(x)
#define be64toh(x) bswap64(x)
#define htole16(x) ((uint16_t)(x))
#define htole32(x) ((uint32_t)(x))
#define htole64(x) ((uint64_t)(x))
#define le16toh(x) ((uint16_t)(x))
#define le32toh(x) ((uint32_t)(x))
#define le64toh(x) ((uint64_t)(x))

/* Defines a pair such as be32dec and be32enc, which read and write a number at any alignment. */
#define __ENDIAN_CODEC(order, bits)                                             \
    static __inline uint##bits##_t order##bits##dec(const void *__from) {       \
        uint##bits##_t __stored;                                                \
        __builtin_memcpy(&__stored, __from, sizeof __stored);                   \
        return order##bits##toh(__stored);                                      \
    }                                                                           \
    static __inline void order##bits##enc(void *__to, uint##bits##_t __value) { \
        uint##bits##_t __stored = hto##order##bits(__value);                    \
        __builtin_memcpy(__to, &__stored, sizeof __stored);                     \
    }
__ENDIAN_CODEC(be, 16)
__ENDIAN_CODEC(be, 32)
__ENDIAN_CODEC(be, 64)
__ENDIAN_CODEC(le, 16)
__ENDIAN_CODEC(le, 32)
__ENDIAN_CODEC(le, 64)
