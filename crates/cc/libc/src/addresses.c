/* Internet addresses as text. */
#include "internal.h"
#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OCTETS 4
#define GROUPS 8

const struct in6_addr in6addr_any = IN6ADDR_ANY_INIT, in6addr_loopback = IN6ADDR_LOOPBACK_INIT;

uint16_t htons(uint16_t value) { return __builtin_bswap16(value); }
uint16_t ntohs(uint16_t value) { return __builtin_bswap16(value); }
uint32_t htonl(uint32_t value) { return __builtin_bswap32(value); }
uint32_t ntohl(uint32_t value) { return __builtin_bswap32(value); }

static bool parse_version_4(const char *text, void *address) {
    unsigned char octets[OCTETS];
    for (int i = 0; i < OCTETS; i++) {
        unsigned value = 0, digits = 0;
        if (text[0] == '0' && isdigit(text[1])) return false;
        for (; digits < 3 && isdigit(*text); digits++) value = 10 * value + digit_value(*text++);
        if (digits == 0 || value > 255 || *text++ != (i < OCTETS - 1 ? '.' : 0)) return false;
        octets[i] = value;
    }
    return memcpy(address, octets, sizeof octets);
}

/* Reads groups up to the end or to a double colon. Returns their number, or -1. */
static int parse_groups(const char **text, uint16_t *groups) {
    int count = 0;
    for (const char *at = *text; *at && *at != ':'; at++) {
        if (count <= GROUPS - 2 && parse_version_4(at, groups + count)) return *text = "", count + 2;
        unsigned value = 0, digits = 0;
        for (; digits < 4 && isxdigit(*at); digits++) value = 16 * value + digit_value(*at++);
        if (digits == 0 || count == GROUPS || (*at && *at != ':')) return -1;
        groups[count++] = htons(value);
        *text = at;
        if (!*at) break;
    }
    return count;
}

static bool parse_version_6(const char *text, void *address) {
    uint16_t groups[GROUPS] = {0}, tail[GROUPS];
    int before = parse_groups(&text, groups), after = 0;
    bool has_gap = strncmp(text, "::", 2) == 0;
    if (has_gap) after = parse_groups((text += 2, &text), tail);
    if (before < 0 || after < 0 || *text || (has_gap ? before + after >= GROUPS : before != GROUPS)) return false;
    memcpy(groups + GROUPS - after, tail, after * sizeof *tail);
    return memcpy(address, groups, sizeof groups);
}

int inet_pton(int family, const char *text, void *address) {
    if (family == AF_INET) return parse_version_4(text, address);
    return family == AF_INET6 ? parse_version_6(text, address) : __fail(EAFNOSUPPORT);
}

static void format_version_4(char *text, const unsigned char *octets) {
    sprintf(text, "%d.%d.%d.%d", octets[0], octets[1], octets[2], octets[3]);
}

/* RFC 5952: the first of the longest runs of zeros is left out, if it has two groups or more. */
static void format_version_6(char *text, const struct in6_addr *address) {
    int gap = GROUPS, gap_length = 1;
    for (int i = 0, run = 0; i < GROUPS; i++) {
        run = address->s6_addr16[i] ? 0 : run + 1;
        if (run > gap_length) gap = i + 1 - run, gap_length = run;
    }
    bool ends_in_version_4 = IN6_IS_ADDR_V4MAPPED(address) || (gap == 0 && gap_length == GROUPS - 2);
    for (int i = 0; i < GROUPS; i++) {
        if (i == gap) text = stpcpy(text, "::");
        if (i >= gap && i < gap + gap_length) continue;
        if (i && i != gap + gap_length) *text++ = ':';
        if (i == GROUPS - 2 && ends_in_version_4) return format_version_4(text, address->s6_addr + 2 * i);
        text += sprintf(text, "%x", ntohs(address->s6_addr16[i]));
    }
}

const char *inet_ntop(int family, const void *address, char *text, socklen_t size) {
    char whole[INET6_ADDRSTRLEN];
    struct in6_addr aligned;
    if (family == AF_INET) format_version_4(whole, address);
    else if (family == AF_INET6) format_version_6(whole, memcpy(&aligned, address, sizeof aligned));
    else return errno = EAFNOSUPPORT, NULL;
    return strlen(whole) < size ? strcpy(text, whole) : (errno = ENOSPC, NULL);
}

/* There may be fewer than four numbers, in any of C's bases. The last fills the octets that are left. */
int inet_aton(const char *text, struct in_addr *address) {
    unsigned long whole = 0;
    for (int bits_left = 32; isdigit(*text); bits_left -= 8, text++) {
        unsigned long part = strtoul(text, (char **)&text, 0);
        if (*text == '.' && bits_left > 8 && part <= 255) {
            whole |= part << (bits_left - 8);
            continue;
        }
        if (part >> bits_left || (*text && !isspace(*text))) break;
        if (address) address->s_addr = htonl(whole | part);
        return true;
    }
    return false;
}

in_addr_t inet_addr(const char *text) {
    struct in_addr address;
    return inet_aton(text, &address) ? address.s_addr : INADDR_NONE;
}

char *inet_ntoa(struct in_addr address) {
    static char text[INET_ADDRSTRLEN];
    return (char *)inet_ntop(AF_INET, &address, text, sizeof text);
}

/* FreeBSD's <arpa/inet.h> renames these. */
__strong_reference(inet_pton, __inet_pton);
__strong_reference(inet_ntop, __inet_ntop);
__strong_reference(inet_aton, __inet_aton);
__strong_reference(inet_addr, __inet_addr);
__strong_reference(inet_ntoa, __inet_ntoa);
