/*
 * A discrete-event simulation of a packet network, in the role of SPEC's omnetpp: a large graph of small objects,
 * visited in no order, with pointer stores all over it and a steady stream of short-lived messages.
 *
 *     simulator [-p PAYLOAD_SPREAD] [-w WARM_UP] [HOSTS [EVENTS_PER_HOST]]
 *
 * The live heap grows with HOSTS. EVENTS_PER_HOST sets the ratio of freed to live bytes. Payloads' lengths vary
 * over PAYLOAD_SPREAD bytes, so more gives a higher rate of frees. With -w, that many events for each host
 * come before the region of interest.
 */
#include "workload.h"

#define DEFAULT_HOSTS 250
#define DEFAULT_EVENTS_PER_HOST 2750
#define DEFAULT_PAYLOAD_SPREAD 1024
#define SHORTEST_PAYLOAD 64
#define LINKS_PER_HOST 4
#define PACKETS_PER_HOST 2
#define LOG_LENGTH 4
#define MOST_HOPS 6

struct packet {
    struct host *source;
    uint64_t sent_at;
    unsigned hops_left, length;
    unsigned char *payload;
};

/* A packet on one link. */
struct frame {
    struct frame *next_queued;
    struct packet *packet;
    struct link *link;
};

struct link {
    struct host *to;
    struct frame *queue_head, *queue_tail;
    uint64_t delay;
};

/* What a host remembers of a recent packet. These outlive their neighbours on the heap. */
struct log_entry {
    struct host *source;
    uint64_t latency;
};

struct host {
    struct link *links[LINKS_PER_HOST];
    struct log_entry *log[LOG_LENGTH];
    uint64_t id, received;
};

struct event {
    uint64_t time;
    void (*happen)(struct frame *);
    struct frame *frame;
};

/* The future events, in a binary heap. There is at most one for each packet. */
static struct event **future;
static size_t future_count;
static long payload_spread = DEFAULT_PAYLOAD_SPREAD;
static uint64_t now, seed, delivered, checksum;

static void schedule(uint64_t delay, void (*happen)(struct frame *), struct frame *frame) {
    struct event *event = allocate(sizeof *event);
    *event = (struct event){now + delay, happen, frame};
    size_t slot = future_count++;
    for (; slot && future[(slot - 1) / 2]->time > event->time; slot = (slot - 1) / 2)
        future[slot] = future[(slot - 1) / 2];
    future[slot] = event;
}

static struct event *take_earliest(void) {
    struct event *earliest = future[0], *last = future[--future_count];
    size_t slot = 0;
    for (size_t child; (child = 2 * slot + 1) < future_count; slot = child) {
        if (child + 1 < future_count && future[child + 1]->time < future[child]->time) child++;
        if (future[child]->time >= last->time) break;
        future[slot] = future[child];
    }
    future[slot] = last;
    return earliest;
}

static void arrive(struct frame *frame);

static void finish_transmission(struct frame *frame) {
    struct link *link = frame->link;
    link->queue_head = frame->next_queued;
    if (link->queue_head) schedule(link->queue_head->packet->length, finish_transmission, link->queue_head);
    schedule(link->delay, arrive, frame);
}

static void forward(struct host *host, struct packet *packet) {
    struct link *link = host->links[random_below(&seed, LINKS_PER_HOST)];
    struct frame *frame = allocate(sizeof *frame);
    *frame = (struct frame){NULL, packet, link};
    if (link->queue_head) {
        link->queue_tail->next_queued = frame;
    } else {
        link->queue_head = frame;
        schedule(packet->length, finish_transmission, frame);
    }
    link->queue_tail = frame;
}

static void originate(struct host *host) {
    struct packet *packet = allocate(sizeof *packet);
    unsigned hops = 1 + random_below(&seed, MOST_HOPS);
    unsigned length = SHORTEST_PAYLOAD + random_below(&seed, payload_spread);
    *packet = (struct packet){host, now, hops, length, allocate(length)};
    packet->payload[0] = host->id;
    packet->payload[length - 1] = now;
    forward(host, packet);
}

static void deliver(struct host *host, struct packet *packet) {
    struct log_entry **oldest = &host->log[host->received++ % LOG_LENGTH];
    if (*oldest) checksum = mix(checksum, (*oldest)->source->id + (*oldest)->latency);
    free(*oldest);
    *oldest = allocate(sizeof **oldest);
    **oldest = (struct log_entry){packet->source, now - packet->sent_at};
    checksum = mix(checksum, packet->payload[0] + packet->payload[packet->length - 1]);
    delivered++;
    free(packet->payload);
    free(packet);
    originate(host);
}

static void arrive(struct frame *frame) {
    struct host *host = frame->link->to;
    struct packet *packet = frame->packet;
    free(frame);
    if (--packet->hops_left) forward(host, packet);
    else deliver(host, packet);
}

static void build_network(long count) {
    struct host **hosts = allocate(count * sizeof *hosts);
    future = allocate(count * PACKETS_PER_HOST * sizeof *future);
    for (long i = 0; i < count; i++) *(hosts[i] = allocate(sizeof **hosts)) = (struct host){.id = i};
    for (long i = 0; i < count; i++) {
        for (int j = 0; j < LINKS_PER_HOST; j++) {
            struct link *link = hosts[i]->links[j] = allocate(sizeof *link);
            *link = (struct link){.to = hosts[j ? (long)random_below(&seed, count) : (i + 1) % count]};
            link->delay = 100 + random_below(&seed, 2000);
        }
        for (int j = 0; j < PACKETS_PER_HOST; j++) originate(hosts[i]);
    }
    free(hosts);
}

static void simulate(long events) {
    for (long i = 0; i < events; i++) {
        struct event *event = take_earliest();
        now = event->time;
        event->happen(event->frame);
        free(event);
    }
}

static void usage(void) {
    errx(USAGE_ERROR, "usage: simulator [-p PAYLOAD_SPREAD] [-w WARM_UP] [HOSTS [EVENTS_PER_HOST]]");
}

int main(int argc, char **argv) {
    long warm_up = 0;
    for (int option; (option = getopt(argc, argv, "p:w:")) != -1;) {
        switch (option) {
        case 'p': payload_spread = parse_count("PAYLOAD_SPREAD", optarg); break;
        case 'w': warm_up = parse_count("WARM_UP", optarg); break;
        default: usage();
        }
    }
    if (argc > optind + 2) usage();
    long hosts = argc > optind ? parse_count("HOSTS", argv[optind]) : DEFAULT_HOSTS;
    long each = argc > optind + 1 ? parse_count("EVENTS_PER_HOST", argv[optind + 1]) : DEFAULT_EVENTS_PER_HOST;
    long events = hosts * each;
    build_network(hosts);
    simulate(hosts * warm_up);

    capsweep_region_begin();
    simulate(events);
    capsweep_region_end();

    printf("%ld events, %lu packets delivered by time %lu, checksum %016lx\n", events, delivered, now, checksum);
    return 0;
}
