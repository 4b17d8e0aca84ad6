/* The system log. The machine has no daemon for it, so only what is asked for on the console or on stderr appears. */
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>
#include <unistd.h>

static const char *identity;
static int options, wanted = LOG_UPTO(LOG_DEBUG);

void openlog(const char *name, int new_options, int facility) { identity = name, options = new_options; }

void closelog(void) { openlog(NULL, 0, 0); }

int setlogmask(int mask) {
    int previous = wanted;
    if (mask) wanted = mask;
    return previous;
}

void vsyslog(int priority, const char *format, va_list arguments) {
    char *message;
    if (!(wanted & LOG_MASK(LOG_PRI(priority))) || !(options & (LOG_PERROR | LOG_CONS))) return;
    int length = vasprintf(&message, format, arguments);
    if (length < 0) return;
    char process[sizeof "[2147483647]"] = "";
    if (options & LOG_PID) sprintf(process, "[%d]", getpid());
    const char *ending = length && message[length - 1] == '\n' ? "" : "\n";
    fprintf(stderr, "%s%s: %s%s", identity ? identity : getprogname(), process, message, ending);
    free(message);
}

void syslog(int priority, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    vsyslog(priority, format, arguments);
    va_end(arguments);
}
