/* The names of hosts, services and protocols. A guest reaches only its own machine, so no name server is asked. */
#include "internal.h"
#include <arpa/inet.h>
#include <net/if.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define LOCALHOST "localhost"

static char *no_aliases[1];

static const struct service {
    char *name;
    int port;
} services[] = {
    {"echo", 7},     {"discard", 9}, {"daytime", 13}, {"ftp", 21},    {"ssh", 22},    {"telnet", 23},
    {"smtp", 25},    {"time", 37},   {"domain", 53},  {"tftp", 69},   {"http", 80},   {"www", 80},
    {"pop3", 110},   {"ntp", 123},   {"imap", 143},   {"snmp", 161},  {"ldap", 389},  {"https", 443},
    {"syslog", 514}, {"imaps", 993}, {"pop3s", 995},  {"socks", 1080},
};

static struct protoent protocols[] = {
    {"ip", no_aliases, IPPROTO_IP},   {"icmp", no_aliases, IPPROTO_ICMP}, {"tcp", no_aliases, IPPROTO_TCP},
    {"udp", no_aliases, IPPROTO_UDP}, {"ipv6", no_aliases, IPPROTO_IPV6}, {"ipv6-icmp", no_aliases, IPPROTO_ICMPV6},
};

/* Finds by name, or without one by number. */
static const struct service *find_service(const char *name, int port) {
    for (const struct service *service = services; service < services + nitems(services); service++) {
        if (name ? strcmp(service->name, name) == 0 : service->port == port) return service;
    }
    return NULL;
}

static struct protoent *find_protocol(const char *name, int number) {
    for (struct protoent *protocol = protocols; protocol < protocols + nitems(protocols); protocol++) {
        if (name ? strcasecmp(protocol->p_name, name) == 0 : protocol->p_proto == number) return protocol;
    }
    return NULL;
}

struct protoent *getprotobyname(const char *name) { return find_protocol(name, 0); }

struct protoent *getprotobynumber(int number) { return find_protocol(NULL, number); }

static struct servent *describe_service(const struct service *service, const char *protocol_name) {
    static struct servent entry;
    struct protoent *protocol = getprotobyname(protocol_name ? protocol_name : "tcp");
    if (!service || !protocol || (protocol->p_proto != IPPROTO_TCP && protocol->p_proto != IPPROTO_UDP)) return NULL;
    entry = (struct servent){service->name, no_aliases, htons(service->port), protocol->p_name};
    return &entry;
}

struct servent *getservbyname(const char *name, const char *protocol) {
    return describe_service(find_service(name, 0), protocol);
}

struct servent *getservbyport(int port, const char *protocol) {
    return describe_service(find_service(NULL, ntohs(port)), protocol);
}

/* Hosts */

union address {
    struct sockaddr any;
    struct sockaddr_in version_4;
    struct sockaddr_in6 version_6;
};

static socklen_t size_in(int family) { return family == AF_INET ? sizeof(struct sockaddr_in) : sizeof(struct sockaddr_in6); }

static void *host_part(union address *address) {
    return address->any.sa_family == AF_INET ? (void *)&address->version_4.sin_addr : &address->version_6.sin6_addr;
}

static union address own_address(int family, bool is_wildcard) {
    union address address = {.version_6 = {size_in(family), family}};
    if (!is_wildcard && family == AF_INET) address.version_4.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    if (!is_wildcard && family == AF_INET6) address.version_6.sin6_addr = in6addr_loopback;
    return address;
}

static bool is_loopback(int family, const void *host) {
    union address loopback = own_address(family, false);
    return memcmp(host, host_part(&loopback), family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr)) == 0;
}

static bool names_this_machine(const char *name) {
    char own[MAXHOSTNAMELEN];
    return strcasecmp(name, LOCALHOST) == 0 || strcasecmp(name, LOCALHOST ".") == 0 ||
           (gethostname(own, sizeof own) == 0 && strcasecmp(name, own) == 0);
}

static bool parse_decimal(const char *text, unsigned long most, unsigned long *value) {
    return *text && !text[strspn(text, "0123456789")] && (*value = strtoul(text, NULL, 10)) <= most;
}

static bool parse_host(const char *name, union address *address) {
    *address = own_address(AF_INET, true);
    if (!strpbrk(name, " \t\n") && inet_aton(name, host_part(address))) return true;
    char host[INET6_ADDRSTRLEN];
    const char *scope = strchrnul(name, '%');
    if ((size_t)(scope - name) >= sizeof host) return false;
    strlcpy(host, name, scope - name + 1);
    unsigned long index = *scope ? if_nametoindex(scope + 1) : 0;
    if (*scope && !index && !parse_decimal(scope + 1, UINT_MAX, &index)) return false;
    *address = own_address(AF_INET6, true);
    address->version_6.sin6_scope_id = index;
    return inet_pton(AF_INET6, host, host_part(address));
}

static union address mapped_to_version_6(union address address) {
    union address mapped = own_address(AF_INET6, true);
    mapped.version_6.sin6_addr.s6_addr16[5] = 0xffff;
    mapped.version_6.sin6_addr.s6_addr32[3] = address.version_4.sin_addr.s_addr;
    return mapped;
}

/* Stores the addresses of a host, which are two at most, and returns their number. */
static int resolve(const char *name, int family, int flags, union address *found) {
    if (name && parse_host(name, found)) {
        if (family == AF_INET6 && found->any.sa_family == AF_INET && flags & AI_V4MAPPED) *found = mapped_to_version_6(*found);
        return family == AF_UNSPEC || family == found->any.sa_family;
    }
    if (name && (flags & AI_NUMERICHOST || !names_this_machine(name))) return 0;
    int count = 0;
    if (family != AF_INET6) found[count++] = own_address(AF_INET, !name && flags & AI_PASSIVE);
    if (family != AF_INET) found[count++] = own_address(AF_INET6, !name && flags & AI_PASSIVE);
    return count;
}

static int resolve_port(const char *name, int flags, unsigned long *port) {
    *port = 0;
    if (!name || !*name || parse_decimal(name, UINT16_MAX, port)) return 0;
    if (flags & AI_NUMERICSERV) return EAI_NONAME;
    const struct service *service = find_service(name, 0);
    return service ? (*port = service->port, 0) : EAI_SERVICE;
}

/* Each entry is one block, so that any tail of a list can be freed. */
static struct addrinfo *new_entry(const union address *address, int kind, int protocol, const char *name) {
    struct {
        struct addrinfo info;
        union address address;
        char name[];
    } *entry = malloc(sizeof *entry + (name ? strlen(name) + 1 : 0));
    if (!entry) return NULL;
    entry->address = *address;
    entry->info = (struct addrinfo){0, address->any.sa_family, kind, protocol, address->any.sa_len,
                                    name ? strcpy(entry->name, name) : NULL, (struct sockaddr *)&entry->address};
    return (struct addrinfo *)entry;
}

int getaddrinfo(const char *host, const char *service, const struct addrinfo *hints, struct addrinfo **result) {
    static const struct {
        int kind, protocol;
    } transports[] = {{SOCK_STREAM, IPPROTO_TCP}, {SOCK_DGRAM, IPPROTO_UDP}};
    enum { FLAGS = AI_PASSIVE | AI_CANONNAME | AI_NUMERICHOST | AI_NUMERICSERV | AI_ALL | AI_ADDRCONFIG | AI_V4MAPPED };
    struct addrinfo wanted = hints ? *hints : (struct addrinfo){0};
    if (!host && !service) return EAI_NONAME;
    if (wanted.ai_flags & ~FLAGS || (wanted.ai_flags & AI_CANONNAME && !host)) return EAI_BADFLAGS;
    if (wanted.ai_family != AF_UNSPEC && wanted.ai_family != AF_INET && wanted.ai_family != AF_INET6) return EAI_FAMILY;
    unsigned long port;
    int error = resolve_port(service, wanted.ai_flags, &port);
    if (error) return error;
    union address found[2];
    int count = resolve(host, wanted.ai_family, wanted.ai_flags, found);
    if (count == 0) return EAI_NONAME;

    struct addrinfo *list = NULL, **end = &list;
    for (union address *address = found; address < found + count; address++) {
        /* Both families have the port in one place. */
        address->version_4.sin_port = htons(port);
        for (size_t i = 0; i < nitems(transports); i++) {
            if (wanted.ai_socktype && wanted.ai_socktype != transports[i].kind) continue;
            if (wanted.ai_protocol && wanted.ai_protocol != transports[i].protocol) continue;
            const char *name = wanted.ai_flags & AI_CANONNAME && !list ? host : NULL;
            if (!(*end = new_entry(address, transports[i].kind, transports[i].protocol, name)))
                return freeaddrinfo(list), EAI_MEMORY;
            end = &(*end)->ai_next;
        }
    }
    *result = list;
    return list ? 0 : EAI_SOCKTYPE;
}

void freeaddrinfo(struct addrinfo *list) {
    for (struct addrinfo *next; list; list = next) {
        next = list->ai_next;
        free(list);
    }
}

static int name_host(union address *address, char *name, size_t size, int flags) {
    int family = address->any.sa_family;
    if (!(flags & NI_NUMERICHOST) && is_loopback(family, host_part(address))) {
        return strlcpy(name, LOCALHOST, size) < size ? 0 : EAI_OVERFLOW;
    }
    if (flags & NI_NAMEREQD) return EAI_NONAME;
    char number[INET6_ADDRSTRLEN], scope[1 + IF_NAMESIZE] = "";
    inet_ntop(family, host_part(address), number, sizeof number);
    unsigned index = family == AF_INET6 ? address->version_6.sin6_scope_id : 0;
    if (index) sprintf(scope, "%%%u", index);
    if (index && !(flags & NI_NUMERICSCOPE)) if_indextoname(index, scope + 1);
    return (size_t)snprintf(name, size, "%s%s", number, scope) < size ? 0 : EAI_OVERFLOW;
}

static int name_port(int port, char *name, size_t size, int flags) {
    const struct service *service = flags & NI_NUMERICSERV ? NULL : find_service(NULL, port);
    size_t length = service ? strlcpy(name, service->name, size) : (size_t)snprintf(name, size, "%d", port);
    return length < size ? 0 : EAI_OVERFLOW;
}

int getnameinfo(const struct sockaddr *given, socklen_t length, char *host, size_t host_size, char *service,
                size_t service_size, int flags) {
    int family = given->sa_family;
    if ((family != AF_INET && family != AF_INET6) || length < size_in(family)) return EAI_FAMILY;
    union address address;
    memcpy(&address, given, size_in(family));
    int error = host && host_size ? name_host(&address, host, host_size, flags) : 0;
    return error || !service || !service_size ? error : name_port(ntohs(address.version_4.sin_port), service, service_size, flags);
}

const char *gai_strerror(int error) {
    static const char *const messages[] = {
        [0] = "Success",
        [EAI_ADDRFAMILY] = "The host has no address in that family",
        [EAI_AGAIN] = "The name cannot be resolved now",
        [EAI_BADFLAGS] = "Invalid flags",
        [EAI_FAIL] = "Name resolution has failed",
        [EAI_FAMILY] = "The address family is not supported",
        [EAI_MEMORY] = "Out of memory",
        [EAI_NODATA] = "The host has no address",
        [EAI_NONAME] = "Name does not resolve",
        [EAI_SERVICE] = "The service is not known",
        [EAI_SOCKTYPE] = "The type of socket is not supported",
        [EAI_SYSTEM] = "System error",
        [EAI_BADHINTS] = "Invalid hints",
        [EAI_PROTOCOL] = "The protocol is not known",
        [EAI_OVERFLOW] = "A buffer is too small",
    };
    return (unsigned)error < nitems(messages) ? messages[error] : "Unknown error";
}

/* The older interface, whose answers are shared by all threads. */

int *__h_errno(void) {
    static int error;
    return &error;
}

struct hostent *gethostbyname2(const char *name, int family) {
    static union address found[2];
    static char *addresses[2], own_name[MAXHOSTNAMELEN];
    static struct hostent entry = {own_name, no_aliases, .h_addr_list = addresses};
    if (family != AF_INET && family != AF_INET6) return errno = EAFNOSUPPORT, h_errno = NETDB_INTERNAL, NULL;
    if (!resolve(name, family, 0, found)) return h_errno = HOST_NOT_FOUND, NULL;
    strlcpy(own_name, name, sizeof own_name);
    addresses[0] = host_part(found);
    entry.h_addrtype = family;
    entry.h_length = family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
    return &entry;
}

struct hostent *gethostbyname(const char *name) { return gethostbyname2(name, AF_INET); }

struct hostent *gethostbyaddr(const void *address, socklen_t length, int family) {
    struct hostent *own = gethostbyname2(LOCALHOST, family);
    if (!own || (length == (socklen_t)own->h_length && is_loopback(family, address))) return own;
    return h_errno = HOST_NOT_FOUND, NULL;
}

const char *hstrerror(int error) { return error == HOST_NOT_FOUND ? "Unknown host" : error ? "Resolver error" : "No error"; }

void herror(const char *subject) {
    fprintf(stderr, "%s%s%s\n", subject ? subject : "", subject && *subject ? ": " : "", hstrerror(h_errno));
}
