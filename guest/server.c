/*
 * A threaded kqueue server and its client, in the roles of PostgreSQL under pgbench and of gRPC's QPS benchmark. Each
 * request is a transaction that builds a plan in scratch memory, replaces a few rows and frees the rest.
 *
 *     server [-c CONNECTIONS] [-t THREADS] [-n REQUESTS] [-s SCRATCH_BYTES] [-q ROWS_READ] [-d DISK_MICROSECONDS]
 *            [-r REQUESTS_PER_SECOND] [-i] [-w WARM_UP] [ROWS]
 *
 * The live heap grows with ROWS. The client is a child process, so the server's pauses do not stop it. It keeps one
 * request in flight on each connection, or with -r sends at a fixed rate whether or not replies have come. With
 * -i as well, it waits for each reply and ignores how far behind its schedule that leaves it, as pgbench's --rate does.
 *
 * -q and -d lower the rate of frees: a transaction also reads that many rows, and then waits that long for its commit.
 * With -w, the first so many requests come before the region of interest.
 */
#include "workload.h"
#include <pthread.h>
#include <stdbool.h>
#include <sys/event.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#define NANOSECONDS 1000000000L
#define REQUESTS_PER_ROW 10
#define ROWS_PER_REQUEST 4
#define PLAN_STEPS 16
#define EVENT_BATCH 16
/* Few enough that neither side ever blocks on a full socket. */
#define MOST_IN_FLIGHT 32

static struct {
    long rows, connections, threads, requests, scratch, rate, rows_read, disk_time, warm_up;
    bool ignores_lag;
} settings = {.rows = 1000, .connections = 4, .threads = 2, .scratch = 64 << 10};

/* A request, and with `value` replaced its reply. */
struct message {
    capsweep_request_t mark;
    uint64_t value;
};

static bool receive(int socket, struct message *message) {
    ssize_t got = recv(socket, message, sizeof *message, MSG_WAITALL);
    if (got != 0 && got != sizeof *message) err(EXIT_FAILURE, "recv");
    return got;
}

static void transmit(int socket, const struct message *message) {
    if (send(socket, message, sizeof *message, 0) != sizeof *message) err(EXIT_FAILURE, "send");
}

static int open_queue(void) {
    int queue = kqueue();
    if (queue < 0) err(EXIT_FAILURE, "kqueue");
    return queue;
}

static void watch(int queue, int socket, void *owner) {
    struct kevent change;
    EV_SET(&change, socket, EVFILT_READ, EV_ADD, 0, 0, owner);
    if (kevent(queue, &change, 1, NULL, 0, NULL) < 0) err(EXIT_FAILURE, "kevent");
}

static int await(int queue, struct kevent *events, const struct timespec *timeout) {
    int count = kevent(queue, NULL, 0, events, EVENT_BATCH, timeout);
    if (count < 0) err(EXIT_FAILURE, "kevent");
    return count;
}

/* The server. Each connection has rows of its own, so replies do not depend on how threads interleave. */

struct row {
    struct session *session;
    char *note;
    uint64_t balance;
};

struct session {
    int socket;
    long row_count;
    struct row **rows;
};

struct step {
    struct step *next;
    struct row **slot;
    uint64_t *workspace;
};

struct worker {
    pthread_t thread;
    int queue, sessions;
};

static struct row *new_row(struct session *session, uint64_t balance) {
    struct row *row = allocate(sizeof *row);
    *row = (struct row){session, memset(allocate(64), 'a' + balance % 26, 64), balance};
    return row;
}

/* The workspaces are touched sparsely, as the blocks of a region allocator are. */
static struct step *make_plan(struct session *session, uint64_t seed) {
    struct step *plan = NULL;
    size_t words = (settings.scratch - 1) / PLAN_STEPS / sizeof(uint64_t) + 1;
    for (int i = 0; i < PLAN_STEPS; i++) {
        struct step *step = allocate(sizeof *step);
        *step = (struct step){plan, &session->rows[random_below(&seed, session->row_count)],
                              allocate(words * sizeof(uint64_t))};
        for (size_t word = 0; word < words; word += 64) step->workspace[word] = seed + word;
        plan = step;
    }
    return plan;
}

static uint64_t transact(struct session *session, uint64_t request) {
    uint64_t result = 0;
    int updates = ROWS_PER_REQUEST;
    for (struct step *step = make_plan(session, request), *next; step; step = next) {
        struct row *row = *step->slot;
        result = mix(result, row->balance + row->note[63] + step->workspace[0]);
        if (updates-- > 0) {
            *step->slot = new_row(session, result % 100000);
            free(row->note);
            free(row);
        }
        next = step->next;
        free(step->workspace);
        free(step);
    }
    for (long i = 0; i < settings.rows_read; i++) {
        const struct row *row = session->rows[random_below(&request, session->row_count)];
        result = mix(result, row->balance + row->note[0]);
    }
    if (settings.disk_time) usleep(settings.disk_time);
    return result;
}

static void *serve(void *argument) {
    struct worker *worker = argument;
    while (worker->sessions) {
        struct kevent events[EVENT_BATCH];
        for (int i = 0, count = await(worker->queue, events, NULL); i < count; i++) {
            struct session *session = events[i].udata;
            struct message message;
            if (receive(session->socket, &message)) {
                message.value = transact(session, message.value);
                transmit(session->socket, &message);
            } else {
                close(session->socket);
                worker->sessions--;
            }
        }
    }
    return NULL;
}

static struct session *new_session(int socket) {
    struct session *session = allocate(sizeof *session);
    long rows = settings.rows / settings.connections + 1;
    *session = (struct session){socket, rows, allocate(rows * sizeof *session->rows)};
    for (long i = 0; i < rows; i++) session->rows[i] = new_row(session, i);
    return session;
}

static void run_server(int (*sockets)[2]) {
    struct worker *workers = allocate(settings.threads * sizeof *workers);
    for (long i = 0; i < settings.threads; i++) workers[i] = (struct worker){.queue = open_queue()};
    for (long i = 0; i < settings.connections; i++) {
        struct worker *worker = &workers[i % settings.threads];
        watch(worker->queue, sockets[i][0], new_session(sockets[i][0]));
        worker->sessions++;
    }
    if (!settings.warm_up) capsweep_region_begin();
    for (long i = 0; i < settings.threads; i++) {
        if ((errno = pthread_create(&workers[i].thread, NULL, serve, &workers[i]))) err(EXIT_FAILURE, "pthread_create");
    }
    /* Tells the client to start. */
    transmit(sockets[0][0], &(struct message){0});
    for (long i = 0; i < settings.threads; i++) pthread_join(workers[i].thread, NULL);
    capsweep_region_end();
}

/* The client. Request n goes to connection n % CONNECTIONS. */

struct connection {
    int socket, in_flight;
    long next_request;
};

static long nanoseconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NANOSECONDS + now.tv_nsec;
}

/* Sends what is due, and returns the nanoseconds until more will be. */
static long send_due(struct connection *connection, long start) {
    int window = settings.rate && !settings.ignores_lag ? MOST_IN_FLIGHT : 1;
    while (connection->next_request < settings.requests && connection->in_flight < window) {
        long late = settings.rate ? nanoseconds() - start - connection->next_request * NANOSECONDS / settings.rate : 0;
        if (late < 0) return -late;
        if (settings.ignores_lag) late = 0;
        transmit(connection->socket, &(struct message){capsweep_request_begin(late), connection->next_request});
        connection->next_request += settings.connections;
        connection->in_flight++;
    }
    return NANOSECONDS;
}

static void run_client(int (*sockets)[2]) {
    struct connection *connections = allocate(settings.connections * sizeof *connections);
    int queue = open_queue();
    for (long i = 0; i < settings.connections; i++) {
        connections[i] = (struct connection){sockets[i][1], 0, i};
        watch(queue, sockets[i][1], &connections[i]);
    }
    struct message reply;
    if (!receive(connections[0].socket, &reply)) errx(EXIT_FAILURE, "the server did not start");

    uint64_t checksum = 0;
    for (long start = nanoseconds(), answered = 0; answered < settings.requests;) {
        long idle = NANOSECONDS - 1;
        for (long i = 0; i < settings.connections; i++) {
            long until_due = send_due(&connections[i], start);
            if (until_due < idle) idle = until_due;
        }
        struct kevent events[EVENT_BATCH];
        for (int i = 0, count = await(queue, events, settings.rate ? &(struct timespec){0, idle} : NULL); i < count;
             i++) {
            struct connection *connection = events[i].udata;
            if (!receive(connection->socket, &reply)) errx(EXIT_FAILURE, "the server hung up");
            capsweep_request_end(reply.mark);
            checksum += reply.value;
            connection->in_flight--;
            if (++answered == settings.warm_up) capsweep_region_begin();
        }
    }
    printf("%ld requests, checksum %016lx\n", settings.requests, checksum);
}

static void usage(void) {
    errx(USAGE_ERROR, "usage: server [-c CONNECTIONS] [-t THREADS] [-n REQUESTS] [-s SCRATCH_BYTES] "
                      "[-q ROWS_READ] [-d DISK_MICROSECONDS] [-r REQUESTS_PER_SECOND] [-i] [-w WARM_UP] [ROWS]");
}

static void parse_arguments(int argc, char **argv) {
    for (int option; (option = getopt(argc, argv, "c:t:n:s:q:d:r:iw:")) != -1;) {
        switch (option) {
        case 'c': settings.connections = parse_count("CONNECTIONS", optarg); break;
        case 't': settings.threads = parse_count("THREADS", optarg); break;
        case 'n': settings.requests = parse_count("REQUESTS", optarg); break;
        case 's': settings.scratch = parse_count("SCRATCH_BYTES", optarg); break;
        case 'r': settings.rate = parse_count("REQUESTS_PER_SECOND", optarg); break;
        case 'q': settings.rows_read = parse_count("ROWS_READ", optarg); break;
        case 'd': settings.disk_time = parse_count("DISK_MICROSECONDS", optarg); break;
        case 'i': settings.ignores_lag = true; break;
        case 'w': settings.warm_up = parse_count("WARM_UP", optarg); break;
        default: usage();
        }
    }
    if (argc > optind + 1) usage();
    if (argc > optind) settings.rows = parse_count("ROWS", argv[optind]);
    if (!settings.requests) settings.requests = REQUESTS_PER_ROW * settings.rows;
    if (settings.warm_up >= settings.requests) errx(USAGE_ERROR, "WARM_UP must be less than REQUESTS");
}

int main(int argc, char **argv) {
    parse_arguments(argc, argv);
    int (*sockets)[2] = allocate(settings.connections * sizeof *sockets);
    for (long i = 0; i < settings.connections; i++) {
        if (socketpair(AF_UNIX, SOCK_STREAM, 0, sockets[i]) < 0) err(EXIT_FAILURE, "socketpair");
    }
    pid_t client = fork();
    if (client < 0) err(EXIT_FAILURE, "fork");
    for (long i = 0; i < settings.connections; i++) close(sockets[i][client != 0]);
    if (client == 0) {
        run_client(sockets);
        return 0;
    }
    run_server(sockets);
    int status;
    return waitpid(client, &status, 0) == client && status == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
