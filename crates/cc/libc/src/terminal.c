/* Terminals. */
#include "internal.h"
#include <fcntl.h>
#include <libutil.h>
#include <limits.h>
#include <paths.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <termios.h>
#include <unistd.h>

int tcgetattr(int fd, struct termios *modes) { return ioctl(fd, TIOCGETA, modes); }

int tcsetattr(int fd, int when, const struct termios *modes) {
    switch (when & ~TCSASOFT) {
    case TCSANOW: return ioctl(fd, TIOCSETA, modes);
    case TCSADRAIN: return ioctl(fd, TIOCSETAW, modes);
    case TCSAFLUSH: return ioctl(fd, TIOCSETAF, modes);
    default: return __fail(EINVAL);
    }
}

int tcgetwinsize(int fd, struct winsize *size) { return ioctl(fd, TIOCGWINSZ, size); }

int tcdrain(int fd) { return ioctl(fd, TIOCDRAIN); }

int tcflush(int fd, int queues) {
    return queues >= TCIFLUSH && queues <= TCIOFLUSH ? ioctl(fd, TIOCFLUSH, &queues) : __fail(EINVAL);
}

speed_t cfgetispeed(const struct termios *modes) { return modes->c_ispeed; }
speed_t cfgetospeed(const struct termios *modes) { return modes->c_ospeed; }
int cfsetispeed(struct termios *modes, speed_t speed) { return modes->c_ispeed = speed, 0; }
int cfsetospeed(struct termios *modes, speed_t speed) { return modes->c_ospeed = speed, 0; }
int cfsetspeed(struct termios *modes, speed_t speed) { return modes->c_ispeed = modes->c_ospeed = speed, 0; }

void cfmakeraw(struct termios *modes) {
    modes->c_iflag &= ~(IGNBRK | BRKINT | PARMRK | ISTRIP | INLCR | IGNCR | ICRNL | IXON);
    modes->c_oflag &= ~OPOST;
    modes->c_lflag &= ~(ECHO | ECHONL | ICANON | ISIG | IEXTEN);
    modes->c_cflag = (modes->c_cflag & ~(CSIZE | PARENB)) | CS8;
    modes->c_cc[VMIN] = 1;
    modes->c_cc[VTIME] = 0;
}

char *ctermid(char *path) { return path ? strcpy(path, _PATH_TTY) : _PATH_TTY; }

/* A guest can open its terminal again only through a descriptor that it has. */
int ttyname_r(int fd, char *path, size_t size) {
    if (!isatty(fd)) return errno;
    return (size_t)snprintf(path, size, "/dev/fd/%d", fd) < size ? 0 : ERANGE;
}

char *ttyname(int fd) {
    static char path[NAME_MAX];
    return ttyname_r(fd, path, sizeof path) == 0 ? path : NULL;
}

char *ptsname(int master) {
    static char path[NAME_MAX];
    int number;
    if (ioctl(master, TIOCGPTN, &number) != 0) return NULL;
    sprintf(path, "/dev/pts/%d", number);
    return path;
}

/* As on FreeBSD, a new terminal is ready at once. */
int grantpt(int master) { return ptsname(master) ? 0 : __fail(errno == EBADF ? EBADF : EINVAL); }

int unlockpt(int master) { return grantpt(master); }

int openpty(int *master, int *slave, char *path, struct termios *modes, struct winsize *size) {
    if ((*master = posix_openpt(O_RDWR | O_NOCTTY)) < 0) return -1;
    const char *name = ptsname(*master);
    if (!name || (*slave = open(name, O_RDWR | O_NOCTTY)) < 0) return close(*master), -1;
    if (path) strcpy(path, name);
    if (modes) tcsetattr(*slave, TCSAFLUSH, modes);
    if (size) ioctl(*slave, TIOCSWINSZ, size);
    return 0;
}
