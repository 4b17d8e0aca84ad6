#pragma once
#include <sys/socket.h>

#define IPPROTO_IP 0
#define IPPROTO_ICMP 1
#define IPPROTO_TCP 6
#define IPPROTO_UDP 17
#define IPPROTO_IPV6 41
#define IPPROTO_ICMPV6 58
#define IPPROTO_RAW 255
#define IPPORT_RESERVED 1024
#define INADDR_ANY ((in_addr_t)0)
#define INADDR_LOOPBACK ((in_addr_t)0x7f000001)
#define INADDR_NONE ((in_addr_t)0xffffffff)
#define INET_ADDRSTRLEN 16
#define INET6_ADDRSTRLEN 46
#define INADDR_BROADCAST INADDR_NONE
#define IN_LOOPBACKNET 127
#define IN_MULTICAST(address) ((in_addr_t)(address) >> 28 == 0xe)

#define IP_TOS 3
#define IP_TTL 4
#define IP_MULTICAST_IF 9
#define IP_MULTICAST_TTL 10
#define IP_MULTICAST_LOOP 11
#define IP_ADD_MEMBERSHIP 12
#define IP_DROP_MEMBERSHIP 13
#define IP_ADD_SOURCE_MEMBERSHIP 70
#define IP_DROP_SOURCE_MEMBERSHIP 71
#define IPV6_UNICAST_HOPS 4
#define IPV6_MULTICAST_IF 9
#define IPV6_MULTICAST_HOPS 10
#define IPV6_MULTICAST_LOOP 11
#define IPV6_JOIN_GROUP 12
#define IPV6_LEAVE_GROUP 13
#define IPV6_V6ONLY 27
#define IPV6_TCLASS 61
#define MCAST_JOIN_SOURCE_GROUP 82
#define MCAST_LEAVE_SOURCE_GROUP 83

typedef uint32_t in_addr_t;
typedef uint16_t in_port_t;

struct in_addr {
    in_addr_t s_addr;
};

struct sockaddr_in {
    uint8_t sin_len;
    sa_family_t sin_family;
    in_port_t sin_port;
    struct in_addr sin_addr;
    char sin_zero[8];
};

struct in6_addr {
    union {
        uint8_t __u6_addr8[16];
        uint16_t __u6_addr16[8];
        uint32_t __u6_addr32[4];
    } __u6_addr;
};
#define s6_addr __u6_addr.__u6_addr8
#define s6_addr16 __u6_addr.__u6_addr16
#define s6_addr32 __u6_addr.__u6_addr32

struct sockaddr_in6 {
    uint8_t sin6_len;
    sa_family_t sin6_family;
    in_port_t sin6_port;
    uint32_t sin6_flowinfo;
    struct in6_addr sin6_addr;
    uint32_t sin6_scope_id;
};

struct ip_mreq {
    struct in_addr imr_multiaddr, imr_interface;
};

struct ip_mreq_source {
    struct in_addr imr_multiaddr, imr_sourceaddr, imr_interface;
};

struct ipv6_mreq {
    struct in6_addr ipv6mr_multiaddr;
    unsigned ipv6mr_interface;
};

struct group_source_req {
    uint32_t gsr_interface;
    struct sockaddr_storage gsr_group, gsr_source;
};

#define IN6ADDR_ANY_INIT {{{0}}}
#define IN6ADDR_LOOPBACK_INIT {{{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1}}}
#define __IN6_BEGINS(address, bytes) (__builtin_memcmp(address, bytes, sizeof(bytes) - 1) == 0)
#define IN6_ARE_ADDR_EQUAL(a, b) (__builtin_memcmp(a, b, sizeof(struct in6_addr)) == 0)
#define IN6_IS_ADDR_UNSPECIFIED(address) IN6_ARE_ADDR_EQUAL(address, &in6addr_any)
#define IN6_IS_ADDR_LOOPBACK(address) IN6_ARE_ADDR_EQUAL(address, &in6addr_loopback)
#define IN6_IS_ADDR_V4MAPPED(address) __IN6_BEGINS(address, "\0\0\0\0\0\0\0\0\0\0\377\377")
#define IN6_IS_ADDR_V4COMPAT(address) \
    (__IN6_BEGINS(address, "\0\0\0\0\0\0\0\0\0\0\0\0") && ntohl((address)->s6_addr32[3]) > 1)
#define IN6_IS_ADDR_MULTICAST(address) ((address)->s6_addr[0] == 0xff)
#define IN6_IS_ADDR_LINKLOCAL(address) ((address)->s6_addr[0] == 0xfe && ((address)->s6_addr[1] & 0xc0) == 0x80)
#define IN6_IS_ADDR_SITELOCAL(address) ((address)->s6_addr[0] == 0xfe && ((address)->s6_addr[1] & 0xc0) == 0xc0)
#define __IN6_HAS_SCOPE(address, scope) (IN6_IS_ADDR_MULTICAST(address) && ((address)->s6_addr[1] & 0xf) == (scope))
#define IN6_IS_ADDR_MC_NODELOCAL(address) __IN6_HAS_SCOPE(address, 0x1)
#define IN6_IS_ADDR_MC_LINKLOCAL(address) __IN6_HAS_SCOPE(address, 0x2)
#define IN6_IS_ADDR_MC_SITELOCAL(address) __IN6_HAS_SCOPE(address, 0x5)
#define IN6_IS_ADDR_MC_ORGLOCAL(address) __IN6_HAS_SCOPE(address, 0x8)
#define IN6_IS_ADDR_MC_GLOBAL(address) __IN6_HAS_SCOPE(address, 0xe)

extern const struct in6_addr in6addr_any, in6addr_loopback;

uint16_t htons(uint16_t);
uint16_t ntohs(uint16_t);
uint32_t htonl(uint32_t);
uint32_t ntohl(uint32_t);
