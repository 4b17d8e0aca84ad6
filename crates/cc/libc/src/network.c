/* Socket conveniences, and the machine's one interface. */
#include "internal.h"
#include <ifaddrs.h>
#include <net/if.h>
#include <net/if_dl.h>
#include <netinet/in.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define LOOPBACK_NAME "lo0"
#define LOOPBACK_INDEX 1

ssize_t send(int socket, const void *bytes, size_t count, int flags) {
    return sendto(socket, bytes, count, flags, NULL, 0);
}

ssize_t recv(int socket, void *bytes, size_t count, int flags) {
    return recvfrom(socket, bytes, count, flags, NULL, NULL);
}

ssize_t sendmmsg(int socket, struct mmsghdr *messages, size_t count, int flags) {
    size_t sent = 0;
    while (sent < count && (messages[sent].msg_len = sendmsg(socket, &messages[sent].msg_hdr, flags)) >= 0) sent++;
    return sent || !count ? (ssize_t)sent : -1;
}

ssize_t recvmmsg(int socket, struct mmsghdr *messages, size_t count, int flags, const struct timespec *timeout) {
    int ready = timeout ? ppoll(&(struct pollfd){socket, POLLIN}, 1, timeout, NULL) : 1;
    if (ready <= 0) return ready;
    size_t got = 0;
    for (int own_flags = flags & ~MSG_WAITFORONE; got < count; got++) {
        if ((messages[got].msg_len = recvmsg(socket, &messages[got].msg_hdr, own_flags)) < 0) break;
        if (flags & MSG_WAITFORONE) own_flags |= MSG_DONTWAIT;
    }
    return got || !count ? (ssize_t)got : -1;
}

struct cmsghdr *__cmsg_after(const struct msghdr *message, const struct cmsghdr *header) {
    char *control = message->msg_control;
    size_t offset = header ? (const char *)header - control + __CMSG_ALIGN(header->cmsg_len) : 0;
    return offset + sizeof *header <= message->msg_controllen ? (struct cmsghdr *)(control + offset) : NULL;
}

/* Every process has the same user. */
int getpeereid(int socket, uid_t *user, gid_t *group) {
    struct sockaddr_storage peer;
    if (getpeername(socket, (struct sockaddr *)&peer, &(socklen_t){sizeof peer}) != 0) return -1;
    if (peer.ss_family != AF_UNIX) return __fail(EINVAL);
    *user = geteuid();
    *group = getegid();
    return 0;
}

unsigned if_nametoindex(const char *name) { return strcmp(name, LOOPBACK_NAME) == 0 ? LOOPBACK_INDEX : (errno = ENXIO, 0); }

char *if_indextoname(unsigned index, char *name) {
    return index == LOOPBACK_INDEX ? strcpy(name, LOOPBACK_NAME) : (errno = ENXIO, NULL);
}

struct if_nameindex *if_nameindex(void) {
    struct if_nameindex *list = calloc(2, sizeof *list);
    if (list) *list = (struct if_nameindex){LOOPBACK_INDEX, LOOPBACK_NAME};
    return list;
}

void if_freenameindex(struct if_nameindex *list) { free(list); }

int getifaddrs(struct ifaddrs **list) {
    enum { ENTRIES = 3, TYPE_LOOPBACK = 0x18, FLAGS = IFF_UP | IFF_LOOPBACK | IFF_RUNNING };
    struct {
        struct ifaddrs entries[ENTRIES];
        struct sockaddr_dl link;
        struct sockaddr_in address, mask;
        struct sockaddr_in6 address6, mask6;
    } *all = malloc(sizeof *all);
    if (!all) return -1;
    all->link = (struct sockaddr_dl){sizeof all->link, AF_LINK, LOOPBACK_INDEX, TYPE_LOOPBACK,
                                     .sdl_nlen = strlen(LOOPBACK_NAME), .sdl_data = LOOPBACK_NAME};
    all->address = all->mask = (struct sockaddr_in){sizeof all->address, AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    all->mask.sin_addr.s_addr = htonl(0xff000000);
    all->address6 = all->mask6 = (struct sockaddr_in6){sizeof all->address6, AF_INET6, .sin6_addr = in6addr_loopback};
    memset(&all->mask6.sin6_addr, 0xff, sizeof all->mask6.sin6_addr);
    void *addresses[ENTRIES][2] = {{&all->link}, {&all->address6, &all->mask6}, {&all->address, &all->mask}};
    *list = NULL;
    for (int i = ENTRIES; i--; *list = &all->entries[i]) {
        all->entries[i] = (struct ifaddrs){*list, LOOPBACK_NAME, FLAGS, addresses[i][0], addresses[i][1]};
    }
    return 0;
}

void freeifaddrs(struct ifaddrs *list) { free(list); }
