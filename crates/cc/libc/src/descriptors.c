/* What is done to open files with the help of simpler calls. */
#include "internal.h"
#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define COPY_STEP 16384

int dup3(int fd, int target, int flags) {
    if (fd == target || flags & ~O_CLOEXEC) return __fail(EINVAL);
    return fcntl(fd, flags ? F_DUP2FD_CLOEXEC : F_DUP2FD, target);
}

void closefrom(int first) { close_range(first < 0 ? 0 : first, UINT_MAX, 0); }

int lockf(int fd, int command, off_t length) {
    struct flock lock = {.l_len = length, .l_type = command == F_ULOCK ? F_UNLCK : F_WRLCK, .l_whence = SEEK_CUR};
    switch (command) {
    case F_ULOCK:
    case F_TLOCK: return fcntl(fd, F_SETLK, &lock);
    case F_LOCK: return fcntl(fd, F_SETLKW, &lock);
    case F_TEST: return fcntl(fd, F_GETLK, &lock) != 0 ? -1 : lock.l_type == F_UNLCK ? 0 : __fail(EAGAIN);
    default: return __fail(EINVAL);
    }
}

/* Returns an error number. */
static int status_of_file(int fd, struct stat *status) {
    if (fstat(fd, status) != 0) return errno;
    return S_ISREG(status->st_mode) ? 0 : S_ISFIFO(status->st_mode) ? ESPIPE : ENODEV;
}

int posix_fadvise(int fd, off_t offset, off_t length, int advice) {
    bool is_valid = offset >= 0 && length >= 0 && advice >= POSIX_FADV_NORMAL && advice <= POSIX_FADV_NOREUSE;
    return is_valid ? status_of_file(fd, &(struct stat){0}) : EINVAL;
}

/* Writing a byte in each block that lies past the end has the host find room for it. */
int posix_fallocate(int fd, off_t offset, off_t length) {
    struct stat status;
    off_t end;
    if (offset < 0 || length <= 0) return EINVAL;
    if (__builtin_add_overflow(offset, length, &end)) return EFBIG;
    int error = status_of_file(fd, &status);
    if (error || end <= status.st_size) return error;
    if (ftruncate(fd, end) != 0) return errno == EINVAL ? EBADF : errno;
    if (fcntl(fd, F_GETFL) & O_APPEND) return 0;
    for (off_t at = end - 1; at >= offset && at >= status.st_size; at -= status.st_blksize) {
        if (pwrite(fd, "", 1, at) < 0) return errno;
    }
    return 0;
}

/* Copies one step's worth, and moves both positions by what was written. A null position is the descriptor's own. */
static ssize_t copy_step(int from, off_t *from_position, int to, off_t *to_position, size_t limit) {
    char bytes[COPY_STEP];
    off_t start = from_position ? *from_position : lseek(from, 0, SEEK_CUR);
    ssize_t count = pread(from, bytes, min_size(limit, sizeof bytes), start);
    if (count > 0) count = to_position ? pwrite(to, bytes, count, *to_position) : write(to, bytes, count);
    if (count <= 0) return count;
    if (to_position) *to_position += count;
    if (from_position) *from_position += count;
    else lseek(from, count, SEEK_CUR);
    return count;
}

ssize_t copy_file_range(int from, off_t *from_position, int to, off_t *to_position, size_t limit, unsigned flags) {
    struct stat source, target;
    if (fstat(from, &source) != 0 || fstat(to, &target) != 0) return -1;
    if (flags || !S_ISREG(source.st_mode) || !S_ISREG(target.st_mode)) return __fail(EINVAL);
    if (fcntl(to, F_GETFL) & O_APPEND) return __fail(EBADF);
    off_t start = from_position ? *from_position : lseek(from, 0, SEEK_CUR);
    off_t distance = (to_position ? *to_position : lseek(to, 0, SEEK_CUR)) - start;
    limit = start < source.st_size ? min_size(limit, source.st_size - start) : 0;
    if (source.st_ino == target.st_ino && (size_t)(distance < 0 ? -distance : distance) < limit) return __fail(EINVAL);
    size_t done = 0;
    ssize_t count = 0;
    while (done < limit && (count = copy_step(from, from_position, to, to_position, limit - done)) > 0) done += count;
    return done || count == 0 ? (ssize_t)done : -1;
}

static bool send_all(int socket, const struct iovec *pieces, int count, off_t *sent) {
    for (; count > 0; count--, pieces++) {
        for (size_t done = 0; done < pieces->iov_len;) {
            ssize_t written = write(socket, (char *)pieces->iov_base + done, pieces->iov_len - done);
            if (written < 0) return false;
            done += written;
            *sent += written;
        }
    }
    return true;
}

/* FreeBSD's: a `length` of 0 means the whole file, and `sent` is set even on failure. */
int sendfile(int file, int socket, off_t offset, size_t length, struct sf_hdtr *extras, off_t *sent, int flags) {
    off_t uncounted;
    *(sent = sent ? sent : &uncounted) = 0;
    if (getsockopt(socket, SOL_SOCKET, SO_TYPE, &(int){0}, &(socklen_t){sizeof(int)}) != 0) return -1;
    if (extras && !send_all(socket, extras->headers, extras->hdr_cnt, sent)) return -1;
    ssize_t count = 0;
    for (size_t left = length ? length : SIZE_MAX; left && (count = copy_step(file, &offset, socket, NULL, left)) > 0;) {
        left -= count;
        *sent += count;
    }
    return count >= 0 && (!extras || send_all(socket, extras->trailers, extras->trl_cnt, sent)) ? 0 : -1;
}
