/* Files, descriptors, sockets and clocks. Every case also runs natively, so the host's kernel is the judge of it. */
#define _GNU_SOURCE
#include "../process/cases.h"
#include <arpa/inet.h>
#include <dirent.h>
#include <limits.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/file.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/uio.h>

#define LARGE (700 << 10)

static int channel[2];
static volatile sig_atomic_t signals_seen;

static void count_signal(int signal, siginfo_t *info, void *context) {
    caught = *info;
    signals_seen++;
}

static int create(const char *path, const char *text) {
    int fd = open(path, O_RDWR | O_CREAT | O_EXCL, 0666);
    CHECK(fd >= 0 && write(fd, text, strlen(text)) == (ssize_t)strlen(text));
    return fd;
}

static void expect_contents(int fd, const char *bytes, size_t length) {
    char buffer[64];
    CHECK(pread(fd, buffer, sizeof buffer, 0) == (ssize_t)length && memcmp(buffer, bytes, length) == 0);
}

static void files_are_read_written_and_cut(void) {
    int fd = create("file", "hello"), copy = dup(fd), appending = open("file", O_WRONLY | O_APPEND);
    CHECK(lseek(fd, 2, SEEK_END) == 7 && write(copy, "!", 1) == 1 && lseek(fd, 0, SEEK_CUR) == 8);
    CHECK(pwrite(fd, "J", 1, 0) == 1 && write(appending, "?", 1) == 1);
    expect_contents(fd, "Jello\0\0!?", 9);
    CHECK(ftruncate(fd, 4) == 0 && fsync(fd) == 0);
    expect_contents(fd, "Jell", 4);
    CHECK((fcntl(appending, F_GETFL) & (O_ACCMODE | O_APPEND)) == (O_WRONLY | O_APPEND));
    FAILS(read(appending, channel, 1), EBADF);
    FAILS(lseek(fd, -1, SEEK_SET), EINVAL);
    FAILS(open("file", O_CREAT | O_EXCL | O_RDWR, 0666), EEXIST);
    FAILS(open("file", O_RDONLY | O_DIRECTORY), ENOTDIR);
    FAILS(open("missing", O_RDONLY), ENOENT);
    FAILS(open(".", O_WRONLY), EISDIR);
    CHECK(close(open("file", O_WRONLY | O_TRUNC)) == 0);
    expect_contents(fd, "", 0);
}

static void descriptors_take_the_lowest_free_number(void) {
    int first = dup(1), second = dup(1);
    CHECK(close(first) == 0 && fcntl(1, F_DUPFD_CLOEXEC, 0) == first && fcntl(first, F_GETFD) == FD_CLOEXEC);
    CHECK(dup2(first, 40) == 40 && fcntl(40, F_GETFD) == 0 && fcntl(second, F_DUPFD, 40) == 41);
    FAILS(close(39), EBADF);
    FAILS(dup2(39, 40), EBADF);
    CHECK(!isatty(create("file", "")) && errno == ENOTTY);
}

static void stat_tells_what_was_set(void) {
    struct stat by_name, by_descriptor;
    umask(027);
    int fd = create("file", "12345");
    CHECK(link("file", "twin") == 0 && stat("twin", &by_name) == 0 && fstat(fd, &by_descriptor) == 0);
    CHECK(by_name.st_mode == (S_IFREG | 0640) && by_name.st_size == 5 && by_name.st_nlink == 2);
    CHECK(by_name.st_ino == by_descriptor.st_ino && by_name.st_uid == getuid() && by_name.st_blksize > 0);
    CHECK(fchmod(fd, 0700) == 0 && futimens(fd, (struct timespec[]){{0, UTIME_OMIT}, {1000000, 500}}) == 0);
    CHECK(stat("file", &by_name) == 0 && by_name.st_mode == (S_IFREG | 0700));
    CHECK(by_name.st_mtim.tv_sec == 1000000 && by_name.st_mtim.tv_nsec == 500 && access("file", R_OK | X_OK) == 0);
}

static void folders_and_links(void) {
    char text[PATH_MAX];
    struct stat status;
    CHECK(mkdir("folder", 0777) == 0 && close(create("folder/file", "x")) == 0 && symlink("folder", "link") == 0);
    CHECK(readlink("link", text, 3) == 3 && memcmp(text, "fol", 3) == 0);
    CHECK(lstat("link", &status) == 0 && S_ISLNK(status.st_mode) && stat("link", &status) == 0 && S_ISDIR(status.st_mode));
    FAILS(readlink("folder", text, sizeof text), EINVAL);
    FAILS(rmdir("folder"), ENOTEMPTY);
    FAILS(mkdir("link", 0777), EEXIST);
    int folder = open("link", O_RDONLY | O_DIRECTORY);
    CHECK(renameat(folder, "file", AT_FDCWD, "moved") == 0 && faccessat(folder, "../moved", F_OK, 0) == 0);
    CHECK(chdir("link") == 0 && getcwd(text, sizeof text) && strcmp(strrchr(text, '/'), "/folder") == 0);
    CHECK(!getcwd(text, 2) && errno == ERANGE);
    CHECK(chdir("..") == 0 && unlink("link") == 0 && rmdir("folder") == 0);
}

static void a_large_folder_is_listed_whole(void) {
    enum { FILES = 300 };
    char name[200], seen[FILES] = {0};
    for (int i = 0; i < FILES; i++) sprintf(name, "%0150d", i), close(create(name, ""));
    DIR *folder = opendir(".");
    int dots = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] == '.') dots++;
        else seen[atoi(entry->d_name)]++;
    for (int i = 0; i < FILES; i++) CHECK(seen[i] == 1);
    rewinddir(folder);
    CHECK(dots == 2 && readdir(folder));
}

static void expect_lock(int fd, off_t start, short held) {
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = 1};
    CHECK(fcntl(fd, F_GETLK, &lock) == 0 && lock.l_type == held);
    CHECK(held == F_UNLCK || (lock.l_start == 10 && lock.l_len == 5 && lock.l_pid == getppid()));
}

static void record_locks_keep_other_processes_out(void) {
    int fd = create("file", "");
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 10, .l_len = 5};
    CHECK(fcntl(fd, F_SETLK, &lock) == 0);
    IN_CHILD(expect_lock(fd, 14, F_WRLCK); expect_lock(fd, 15, F_UNLCK); FAILS(fcntl(fd, F_SETLK, &lock), EAGAIN));
    pid_t waiter = fork();
    if (waiter == 0) _exit(fcntl(fd, F_SETLKW, &lock));
    usleep(2000);
    CHECK(close(fd) == 0 && status_of(waiter) == 0);
}

static int lock_bytes(int fd, int command, off_t start, off_t length) {
    return fcntl(fd, command, &(struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = start, .l_len = length});
}

static void a_lock_to_the_end_covers_the_last_byte(void) {
    int fd = create("file", "");
    CHECK(lock_bytes(fd, F_SETLK, 0, 0) == 0);
    IN_CHILD(FAILS(lock_bytes(fd, F_SETLK, INT64_MAX, 1), EAGAIN));
    FAILS(lock_bytes(fd, F_SETLK, INT64_MAX, 2), EOVERFLOW);
}

static void one_of_two_crossed_waits_is_refused(void) {
    int fd = create("file", "");
    CHECK(pipe(channel) == 0 && lock_bytes(fd, F_SETLK, 0, 1) == 0);
    pid_t child = fork();
    if (child == 0) {
        CHECK(lock_bytes(fd, F_SETLK, 1, 1) == 0 && write(channel[1], "", 1) == 1);
        _exit(lock_bytes(fd, F_SETLKW, 0, 1) && errno == EDEADLK);
    }
    CHECK(read(channel[0], &(char){0}, 1) == 1);
    int is_refused = lock_bytes(fd, F_SETLKW, 1, 1) && errno == EDEADLK;
    CHECK(close(fd) == 0 && is_refused + WEXITSTATUS(status_of(child)) == 1);
}

static void a_flock_belongs_to_the_open_file(void) {
    close(create("file", ""));
    for (const char **path = (const char *[]){"file", ".", NULL}; *path; path++) {
        int fd = open(*path, O_RDONLY), copy = dup(fd), other = open(*path, O_RDONLY);
        CHECK(flock(fd, LOCK_EX) == 0 && close(fd) == 0 && close(open(*path, O_RDONLY)) == 0);
        IN_CHILD(CHECK(flock(copy, LOCK_EX | LOCK_NB) == 0));
        FAILS(flock(other, LOCK_SH | LOCK_NB), EWOULDBLOCK);
        IN_CHILD(CHECK(flock(copy, LOCK_UN) == 0));
        CHECK(flock(other, LOCK_SH | LOCK_NB) == 0 && close(other) == 0 && flock(copy, LOCK_EX | LOCK_NB) == 0);
    }
}

static void each_system_has_locks_of_its_own(void) {
    int fd = create("file", "text"), other = open("file", O_RDWR);
#ifdef __linux__
    CHECK(flock(fd, LOCK_EX) == 0 && lock_bytes(other, F_OFD_SETLK, 0, 1) == 0);
    FAILS(lock_bytes(fd, F_OFD_SETLK, 0, 1), EAGAIN);
    CHECK(close(other) == 0 && lock_bytes(fd, F_OFD_SETLK, 0, 1) == 0);
#else
    CHECK(open("file", O_RDONLY | O_SHLOCK) >= 0);
    IN_CHILD(FAILS(lock_bytes(other, F_SETLK, 0, 1), EAGAIN));
    FAILS(open("file", O_RDWR | O_TRUNC | O_EXLOCK | O_NONBLOCK), EWOULDBLOCK);
    expect_contents(fd, "text", 4);
#endif
}

static void a_folder_in_use_can_be_renamed(void) {
    CHECK(mkdir("old", 0777) == 0 && mkdir("old/inner", 0777) == 0);
    int top = open(".", O_RDONLY), folder = open("old", O_RDONLY);
    CHECK(chdir("old/inner") == 0 && renameat(top, "old", top, "new") == 0 && mkdirat(top, "old", 0777) == 0);
    create("file", "text");
    expect_contents(openat(folder, "inner/file", O_RDONLY), "text", 4);
    CHECK(faccessat(top, "new/inner/file", F_OK, 0) == 0 && fsync(folder) == 0);
}

static void a_link_has_times_of_its_own(void) {
    struct stat link, target;
    CHECK(close(create("file", "")) == 0 && symlink("file", "link") == 0);
    CHECK(utimensat(AT_FDCWD, "link", (struct timespec[]){{5}, {5}}, AT_SYMLINK_NOFOLLOW) == 0);
    CHECK(lstat("link", &link) == 0 && stat("link", &target) == 0 && link.st_mtime == 5 && target.st_mtime != 5);
}

static void a_lowered_umask_and_the_sticky_bit_take_effect(void) {
    struct stat file, folder;
    umask(0);
    CHECK(fstat(create("file", ""), &file) == 0 && mkdir("folder", 0777) == 0 && stat("folder", &folder) == 0);
    CHECK((file.st_mode & 0777) == 0666 && (folder.st_mode & 0777) == 0777);
    CHECK(chmod("folder", 01770) == 0 && stat("folder", &folder) == 0 && (folder.st_mode & 07777) == 01770);
}

static void *map_shared(int fd, size_t length) {
    void *pages = mmap(NULL, length, RW, MAP_SHARED, fd, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

static void mappings_and_descriptors_see_one_file(void) {
    int fd = create("file", "hello world");
    char *first = map_shared(open("file", O_RDWR | O_APPEND), 11), *second = map_shared(fd, 11);
    memcpy(first, "HELLO", 5);
    expect_contents(fd, "HELLO world", 11);
    CHECK(pwrite(fd, "J", 1, 0) == 1 && msync(first, 11, MS_SYNC) == 0 && munmap(first, PAGE) == 0);
    CHECK(memcmp(second, "JELLO world", 12) == 0);
    expect_contents(fd, "JELLO world", 11);
    CHECK(*(char *)map_shared(open("/dev/zero", O_RDWR), PAGE) == 0);
}

static void a_page_past_the_end_is_a_bus_error_until_the_file_grows(void) {
#ifdef __linux__
    const int code = BUS_ADRERR;
#else
    const int code = BUS_OBJERR;
#endif
    int fd = create("file", "text");
    volatile char *shared = map_shared(fd, 2 * PAGE), *private = mmap(NULL, 2 * PAGE, RW, MAP_PRIVATE, fd, 0);
    RAISES(private[PAGE] = 1, SIGBUS, code);
    CHECK(ftruncate(fd, 2 * PAGE) == 0 && pipe(channel) == 0);
    shared[PAGE] = 7;
    CHECK(private[PAGE] == 7 && ftruncate(fd, 1) == 0);
    RAISES(signals_seen = shared[PAGE + 1], SIGBUS, code);
    CHECK(caught.si_addr == shared + PAGE + 1);
    FAILS(write(channel[1], (char *)shared + PAGE, 1), EFAULT);
    CHECK(pwrite(fd, "x", 1, PAGE) == 1 && shared[PAGE] == 'x');
}

static void atomics_hold_across_separate_mappings(void) {
    enum { ROUNDS = 50000 };
    int fd = create("file", "");
    CHECK(ftruncate(fd, PAGE) == 0);
    pid_t child = fork();
    atomic_int *words = map_shared(open("file", O_RDWR), PAGE);
    for (words[1]++; words[1] < 2;) usleep(100);
    for (int i = 0; i < ROUNDS; i++) words[0]++;
    if (child == 0) _exit(0);
    CHECK(status_of(child) == 0 && words[0] == 2 * ROUNDS);
}

/* capsweep's C library has no semaphores between processes. */
static void a_semaphore_in_a_file_wakes_through_another_mapping(void) {
#ifdef __linux__
    int fd = create("file", "");
    CHECK(ftruncate(fd, PAGE) == 0);
    sem_t *first = map_shared(fd, PAGE), *second = map_shared(open("file", O_RDWR), PAGE);
    CHECK(sem_init(first, 1, 0) == 0);
    pid_t child = fork();
    if (child == 0) _exit(sem_wait(second));
    usleep(5000);
    CHECK(sem_post(first) == 0 && status_of(child) == 0);
#endif
}

/* Only Linux has these calls. */
static void mappings_grow_move_and_stay_out_of_children(void) {
#ifdef __linux__
    int fd = create("file", "text");
    CHECK(pwrite(fd, "far", 3, 99 * PAGE) == 3);
    char *wall = map(3 * PAGE), *file = mmap(wall, PAGE, RW, MAP_PRIVATE | MAP_FIXED, fd, 0);
    file[0] = 'n', wall[PAGE] = 'w';
    FAILS(mremap(file, PAGE, 2 * PAGE, 0), ENOMEM);
    file = mremap(file, PAGE, 100 * PAGE, MREMAP_MAYMOVE);
    CHECK(strcmp(file, "next") == 0 && strcmp(file + 99 * PAGE, "far") == 0);
    FAILS(mremap(wall, PAGE, 2 * PAGE, MREMAP_MAYMOVE), EFAULT);
    FAILS(mmap(wall + PAGE, PAGE, RW, MAP_SHARED | MAP_FIXED, open("file", O_RDONLY), 0), EACCES);
    char *moved = mremap(wall + PAGE, PAGE, 2 * PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, file);
    CHECK(moved == file && moved[0] == 'w' && moved[PAGE] == 0 && file[99 * PAGE] == 'f');
    CHECK(madvise(moved, PAGE, MADV_WIPEONFORK) == 0 && madvise(moved + PAGE, PAGE, MADV_DONTFORK) == 0);
    IN_CHILD(CHECK(moved[0] == 0); FAILS(msync(moved + PAGE, PAGE, MS_ASYNC), ENOMEM));
#endif
}

static void *write_a_large_pattern(void *unused) {
    unsigned *words = malloc(LARGE);
    for (unsigned i = 0; i < LARGE / 4; i++) words[i] = i;
    struct iovec parts[] = {{words, 1001}, {NULL, 0}, {(char *)words + 1001, LARGE - 1001}};
    CHECK(writev(channel[1], parts, 3) == LARGE && close(channel[1]) == 0);
    return NULL;
}

static void a_write_larger_than_the_buffer_arrives_in_order(void) {
    unsigned *words = malloc(LARGE);
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, channel) == 0);
    pthread_t writer = start(write_a_large_pattern, NULL);
    CHECK(recv(channel[0], words, 3, MSG_PEEK) == 3 && recv(channel[0], words, LARGE, MSG_WAITALL) == LARGE);
    for (unsigned i = 0; i < LARGE / 4; i++) CHECK(words[i] == i);
    CHECK(read(channel[0], words, 1) == 0 && !finish(writer));
}

static void a_nonblocking_pipe_fills_and_drains(void) {
    char block[4096] = {0};
    int waiting, written = 0;
    CHECK(pipe2(channel, O_NONBLOCK) == 0);
    FAILS(read(channel[0], block, 1), EAGAIN);
    FAILS(lseek(channel[0], 0, SEEK_CUR), ESPIPE);
    while (write(channel[1], block, sizeof block) > 0) written += sizeof block;
    CHECK(errno == EAGAIN && ioctl(channel[0], FIONREAD, &waiting) == 0 && waiting == written);
    struct pollfd ends[] = {{channel[0], POLLIN}, {channel[1], POLLOUT}, {-1, POLLIN}, {99, POLLIN}};
    CHECK(poll(ends, 4, 0) == 2 && ends[0].revents == POLLIN && !ends[1].revents && ends[3].revents == POLLNVAL);
    CHECK(close(channel[1]) == 0 && poll(ends, 1, -1) == 1 && ends[0].revents == (POLLIN | POLLHUP));
}

static void a_closed_pipe_signals_and_a_full_disk_fails(void) {
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, channel) == 0 && close(channel[0]) == 0);
    FAILS(send(channel[1], "x", 1, MSG_NOSIGNAL), EPIPE);
    CHECK(pipe(channel) == 0 && close(channel[0]) == 0);
    pid_t child = fork();
    if (child == 0) signal(SIGPIPE, SIG_DFL), _exit(write(channel[1], "x", 1));
    CHECK(WTERMSIG(status_of(child)) == SIGPIPE);
    on_signal(SIGPIPE, count_signal, 0);
    FAILS(write(channel[1], "x", 1), EPIPE);
    CHECK(signals_seen == 1);
    FAILS(write(open("/dev/full", O_WRONLY), "x", 1), ENOSPC);
}

static void *write_soon(void *unused) {
    usleep(2000);
    return (void *)(intptr_t)write(channel[1], "x", 1);
}

static void select_times_out_and_wakes(void) {
    fd_set readable;
    CHECK(pipe(channel) == 0);
    FD_ZERO(&readable);
    FD_SET(channel[0], &readable);
    long began = microseconds();
    CHECK(select(channel[0] + 1, &readable, NULL, NULL, &(struct timeval){0, 3000}) == 0);
    CHECK(microseconds() - began >= 3000 && !FD_ISSET(channel[0], &readable));
    start(write_soon, NULL);
    FD_SET(channel[0], &readable);
    CHECK(select(channel[0] + 1, &readable, NULL, NULL, NULL) == 1 && FD_ISSET(channel[0], &readable));
}

static void loopback_sockets_connect(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}, peer, own;
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0), error = 1;
    char byte;
    CHECK(setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &error, sizeof error) == 0);
    CHECK(bind(listener, (void *)&address, size) == 0 && getsockname(listener, (void *)&address, &size) == 0);
    CHECK(size == sizeof address && address.sin_port != 0);
    FAILS(connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, size), ECONNREFUSED);
    CHECK(listen(listener, 1) == 0 && connect(client, (void *)&address, size) == 0);
    FAILS(bind(socket(AF_INET, SOCK_STREAM, 0), (void *)&address, size), EADDRINUSE);
    int server = accept(listener, (void *)&peer, &size);
    CHECK(getsockname(client, (void *)&own, &size) == 0 && own.sin_port == peer.sin_port);
    CHECK(getsockopt(client, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error}) == 0 && error == 0);
    CHECK(shutdown(client, SHUT_WR) == 0 && read(server, &byte, 1) == 0);
    CHECK(write(server, "y", 1) == 1 && read(client, &byte, 1) == 1 && byte == 'y');
    FAILS(recv(client, &byte, 1, MSG_DONTWAIT), EAGAIN);
    FAILS(listen(create("file", ""), 1), ENOTSOCK);
}

static int listen_on(struct sockaddr_in *address, int shares) {
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    socklen_t size = sizeof *address;
    CHECK(setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &shares, sizeof shares) == 0);
    if (bind(fd, (void *)address, size) != 0) return -1;
    CHECK(listen(fd, 1) == 0 && getsockname(fd, (void *)address, &size) == 0);
    return fd;
}

static void a_port_is_shared_only_if_all_agree(void) {
    struct sockaddr_in shared = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in alone = shared;
    int first = listen_on(&shared, 1);
    int second = listen_on(&shared, 1);
    CHECK(first >= 0 && second >= 0 && listen_on(&alone, 0) >= 0);
    FAILS(listen_on(&shared, 0), EADDRINUSE);
    FAILS(listen_on(&alone, 1), EADDRINUSE);
    CHECK(close(first) == 0 && connect(socket(AF_INET, SOCK_STREAM, 0), (void *)&shared, sizeof shared) == 0);
    CHECK(accept(second, NULL, NULL) >= 0);
}

static void options_read_back_and_a_cut_message_says_so(void) {
    int fd = socket(AF_INET, SOCK_STREAM, 0), value;
    for (int wanted = 0; wanted < 2; wanted++) {
        CHECK(getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &value, &(socklen_t){sizeof value}) == 0 && !!value == wanted);
        CHECK(getsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &value, &(socklen_t){sizeof value}) == 0 && !value);
        CHECK(setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof value) == 0);
    }
    char two[2];
    struct msghdr message = {.msg_iov = &(struct iovec){two, sizeof two}, .msg_iovlen = 1};
    CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, channel) == 0);
    CHECK(send(channel[0], "abc", 3, 0) == 3 && send(channel[0], "de", 2, 0) == 2);
    CHECK(recvmsg(channel[1], &message, 0) == 2 && message.msg_flags == MSG_TRUNC && two[1] == 'b');
    CHECK(recvmsg(channel[1], &message, 0) == 2 && message.msg_flags == 0 && two[1] == 'e');
}

static void sleeps_last_until_their_time_or_a_signal(void) {
    struct timespec until, now, left;
    CHECK(clock_gettime(CLOCK_REALTIME, &until) == 0 && until.tv_sec > 1700000000);
    until.tv_nsec += 3000000;
    until.tv_sec += until.tv_nsec / 1000000000, until.tv_nsec %= 1000000000;
    CHECK(clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &until, NULL) == 0 && clock_gettime(CLOCK_REALTIME, &now) == 0);
    CHECK(now.tv_sec > until.tv_sec || (now.tv_sec == until.tv_sec && now.tv_nsec >= until.tv_nsec));
    FAILS(nanosleep(&(struct timespec){0, 1000000000}, NULL), EINVAL);

    struct itimerval setting;
    on_signal(SIGALRM, count_signal, 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL) == 0);
    FAILS(nanosleep(&(struct timespec){1000, 0}, &left), EINTR);
    CHECK(left.tv_sec > 900 && left.tv_sec <= 1000 && signals_seen > 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0}}, &setting) == 0 && setting.it_interval.tv_usec == 2000);
}

static long microseconds_on(clockid_t clock) {
    struct timespec time;
    CHECK(clock_gettime(clock, &time) == 0);
    return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

#define WORK 10000

static void *work(void *unused) {
    for (long until = microseconds_on(CLOCK_THREAD_CPUTIME_ID) + WORK; microseconds_on(CLOCK_THREAD_CPUTIME_ID) < until;) {
        for (volatile int i = 0; i < 1000; i++) continue;
    }
    return NULL;
}

/* One thread's time is compared with the process's, so that the host's speed does not matter. */
static void a_cpu_clock_counts_only_its_own_threads(void) {
    finish(start(work, NULL));
    long own = microseconds_on(CLOCK_THREAD_CPUTIME_ID);
    CHECK(microseconds_on(CLOCK_PROCESS_CPUTIME_ID) >= own + WORK);
    IN_CHILD({
        work(NULL);
        long whole = microseconds_on(CLOCK_PROCESS_CPUTIME_ID);
        CHECK(whole >= WORK && whole <= microseconds_on(CLOCK_THREAD_CPUTIME_ID));
    });
    struct rusage children;
    CHECK(getrusage(RUSAGE_CHILDREN, &children) == 0);
    long seconds = children.ru_utime.tv_sec + children.ru_stime.tv_sec;
    CHECK(seconds * 1000000 + children.ru_utime.tv_usec + children.ru_stime.tv_usec >= WORK);
}

static void a_timer_carries_its_value(void) {
    timer_t timer;
    struct itimerspec setting;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1, .sigev_value = {.sival_ptr = channel}};
    on_signal(SIGUSR1, count_signal, 0);
    CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {1000}}, NULL) == 0);
    CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 1000000}}, &setting) == 0);
    while (!signals_seen) usleep(500);
    CHECK(setting.it_value.tv_sec > 900 && caught.si_code == SI_TIMER && caught.si_value.sival_ptr == channel);
    CHECK(timer_gettime(timer, &setting) == 0 && setting.it_value.tv_nsec == 0 && timer_delete(timer) == 0);
}

CASES(CASE(files_are_read_written_and_cut), CASE(descriptors_take_the_lowest_free_number),
      CASE(stat_tells_what_was_set), CASE(folders_and_links), CASE(a_large_folder_is_listed_whole),
      CASE(record_locks_keep_other_processes_out), CASE(a_write_larger_than_the_buffer_arrives_in_order),
      CASE(a_nonblocking_pipe_fills_and_drains), CASE(a_closed_pipe_signals_and_a_full_disk_fails),
      CASE(select_times_out_and_wakes), CASE(loopback_sockets_connect), CASE(a_port_is_shared_only_if_all_agree),
      CASE(sleeps_last_until_their_time_or_a_signal),
      CASE(a_lock_to_the_end_covers_the_last_byte), CASE(one_of_two_crossed_waits_is_refused),
      CASE(a_flock_belongs_to_the_open_file), CASE(each_system_has_locks_of_its_own),
      CASE(a_folder_in_use_can_be_renamed), CASE(a_link_has_times_of_its_own),
      CASE(mappings_and_descriptors_see_one_file), CASE(a_page_past_the_end_is_a_bus_error_until_the_file_grows),
      CASE(atomics_hold_across_separate_mappings), CASE(mappings_grow_move_and_stay_out_of_children),
      CASE(a_lowered_umask_and_the_sticky_bit_take_effect), CASE(a_semaphore_in_a_file_wakes_through_another_mapping),
      CASE(a_timer_carries_its_value), CASE(options_read_back_and_a_cut_message_says_so),
      CASE(a_cpu_clock_counts_only_its_own_threads))
