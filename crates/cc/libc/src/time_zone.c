/* Local time. TZ gives a zone of the host's database, a file in the same format (RFC 8536), or a POSIX rule. */
#include "host_calls.h"
#include "time_rule.h"
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/endian.h>
#include <sys/stat.h>
#include <unistd.h>

#define LARGEST_FILE (1 << 20)
#define HEADER_SIZE 44
#define TYPE_SIZE 6

/* Copies as much of a zone's file as fits, and returns its whole size. */
static ssize_t copy_from_database(const char *name, void *bytes, size_t size) SYSCALL(HOST_TIME_ZONE);

/* A zone is kept for good, since a `struct tm` points at its names. */
struct zone {
    /* From the file: when each change came, which type of time it brought, the types, and their names. */
    const unsigned char *times, *type_indices, *types;
    const char *names;
    unsigned changes;
    /* What holds after the last change. */
    bool has_rule;
    struct time_rule rule;
    const char *setting;
    struct zone *older;
};

struct local_type {
    long offset;
    bool is_summer;
    const char *name;
};

static struct zone utc = {.has_rule = true, .rule.names = {"UTC", "UTC"}, .setting = ""};
static struct zone *newest_zone = &utc;
static pthread_mutex_t zones_lock;

char *tzname[2] = {utc.rule.names[STANDARD], utc.rule.names[SUMMER]};
long timezone;
int daylight;

struct counts {
    size_t universal_flags, standard_flags, leap_seconds, changes, types, name_bytes;
};

/* Reads a header, and returns the end of the data that it counts. */
static const unsigned char *read_header(const unsigned char *at, const unsigned char *end, size_t time_size,
                                        struct counts *counts) {
    if (end - at < HEADER_SIZE || memcmp(at, "TZif", 4) != 0) return NULL;
    const unsigned char *count = at + HEADER_SIZE - 6 * sizeof(uint32_t);
    *counts = (struct counts){be32dec(count),      be32dec(count + 4),  be32dec(count + 8),
                              be32dec(count + 12), be32dec(count + 16), be32dec(count + 20)};
    size_t size = HEADER_SIZE + counts->changes * (time_size + 1) + counts->types * TYPE_SIZE + counts->name_bytes +
                  counts->leap_seconds * (time_size + 4) + counts->standard_flags + counts->universal_flags;
    return size < (size_t)(end - at) ? at + size : NULL;
}

/* A file has its data with 32-bit times, then with 64-bit times, and then a rule on a line of its own. */
static bool parse_file(struct zone *zone, unsigned char *file, size_t size) {
    struct counts counts;
    const unsigned char *second = read_header(file, file + size, sizeof(int32_t), &counts);
    const unsigned char *footer = second ? read_header(second, file + size, sizeof(int64_t), &counts) : NULL;
    if (!footer || counts.leap_seconds || !counts.types || !counts.name_bytes) return false;
    zone->changes = counts.changes;
    zone->times = second + HEADER_SIZE;
    zone->type_indices = zone->times + counts.changes * sizeof(int64_t);
    zone->types = zone->type_indices + counts.changes;
    zone->names = (const char *)zone->types + counts.types * TYPE_SIZE;
    for (size_t i = 0; i < counts.changes; i++) {
        if (zone->type_indices[i] >= counts.types) return false;
    }
    for (size_t i = 1; i <= counts.types; i++) {
        if (zone->types[i * TYPE_SIZE - 1] >= counts.name_bytes) return false;
    }
    file[size - 1] = 0;
    zone->has_rule = *footer && __parse_time_rule((const char *)footer + 1, &zone->rule);
    return zone->names[counts.name_bytes - 1] == 0;
}

static ssize_t copy_from_file(const char *path, void *bytes, size_t size) {
    struct stat status;
    if (stat(path, &status) != 0) return -1;
    if (size == 0) return status.st_size;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t got = fd < 0 ? -1 : __sys_read(fd, bytes, size);
    if (fd >= 0) __sys_close(fd);
    return got;
}

static bool load_file(struct zone *zone, const char *name) {
    ssize_t (*copy)(const char *, void *, size_t) = *name == '/' ? copy_from_file : copy_from_database;
    ssize_t size = copy(name, NULL, 0);
    unsigned char *file = size > 0 && size <= LARGEST_FILE ? malloc(size) : NULL;
    if (file && copy(name, file, size) == size && parse_file(zone, file, size)) return true;
    free(file);
    *zone = (struct zone){0};
    return false;
}

static struct zone *load_zone(const char *setting) {
    struct zone zone = {0};
    if (!load_file(&zone, setting) && !(zone.has_rule = __parse_time_rule(setting, &zone.rule))) return NULL;
    struct zone *kept = malloc(sizeof zone + strlen(setting) + 1);
    if (!kept) return NULL;
    zone.setting = strcpy((char *)(kept + 1), setting);
    zone.older = newest_zone;
    *kept = zone;
    return newest_zone = kept;
}

static struct zone *zone_named(const char *setting) {
    for (struct zone *zone = newest_zone; zone; zone = zone->older) {
        if (strcmp(zone->setting, setting) == 0) return zone;
    }
    return load_zone(setting);
}

static struct zone *zone_of_machine(void) {
    static struct zone *zone;
    if (!zone) zone = load_zone("/etc/localtime");
    return zone ? zone : (zone = &utc);
}

static struct local_type type_in_file(const struct zone *zone, unsigned index) {
    const unsigned char *type = zone->types + index * TYPE_SIZE;
    return (struct local_type){(int32_t)be32dec(type), type[4], zone->names + type[5]};
}

static struct local_type type_in_rule(const struct zone *zone, enum season season) {
    return (struct local_type){zone->rule.offsets[season], season == SUMMER, zone->rule.names[season]};
}

static void publish(const struct zone *zone) {
    struct local_type standard = zone->has_rule ? type_in_rule(zone, STANDARD) : type_in_file(zone, 0);
    tzname[STANDARD] = (char *)standard.name;
    tzname[SUMMER] = (char *)(zone->has_rule ? zone->rule.names[SUMMER] : standard.name);
    timezone = -standard.offset;
    daylight = zone->rule.has_summer;
}

static const struct zone *zone_in_force(void) {
    const char *setting = getenv("TZ");
    int saved = errno;
    pthread_mutex_lock(&zones_lock);
    struct zone *zone = setting ? zone_named(setting + (*setting == ':')) : zone_of_machine();
    if (zone) publish(zone);
    pthread_mutex_unlock(&zones_lock);
    if (!zone) warnx("TZ=%s is neither a zone, such as Europe/London, nor a rule, such as EST5EDT,M3.2.0,M11.1.0", setting);
    errno = zone ? saved : EINVAL;
    return zone;
}

static struct local_type type_at(const struct zone *zone, time_t time) {
    unsigned past = 0;
    for (unsigned end = zone->changes; past < end;) {
        unsigned middle = (past + end) / 2;
        if ((time_t)be64dec(zone->times + middle * sizeof(int64_t)) <= time) past = middle + 1;
        else end = middle;
    }
    if (past == zone->changes && zone->has_rule) return type_in_rule(zone, __season_at(time, &zone->rule));
    return type_in_file(zone, past ? zone->type_indices[past - 1] : 0);
}

static struct tm *date_in(const struct zone *zone, time_t time, struct tm *date) {
    struct local_type type = type_at(zone, time);
    if (__builtin_add_overflow(time, type.offset, &time)) return errno = EOVERFLOW, NULL;
    if (!gmtime_r(&time, date)) return NULL;
    date->tm_isdst = type.is_summer;
    date->tm_gmtoff = type.offset;
    date->tm_zone = (char *)type.name;
    return date;
}

void tzset(void) { zone_in_force(); }

struct tm *localtime_r(const time_t *time, struct tm *date) {
    const struct zone *zone = zone_in_force();
    return zone ? date_in(zone, *time, date) : NULL;
}

struct tm *localtime(const time_t *time) {
    static struct tm date;
    return localtime_r(time, &date);
}

/* The offset of a clock that shows `local`. If it shows that twice, or never, the earlier offset counts. */
static struct local_type type_of_local(const struct zone *zone, time_t local) {
    struct local_type before = type_at(zone, local - DAY), after = type_at(zone, local - before.offset);
    return type_at(zone, local - after.offset).offset == after.offset ? after : before;
}

/* The offset of the nearest time within some years that is in the wanted season. */
static long offset_in_season(const struct zone *zone, time_t time, bool is_summer, long otherwise) {
    const long stride = 6 * DAY, reach = 8 * 366 * DAY;
    for (long distance = 0; distance < reach && (zone->changes || zone->rule.has_summer); distance += stride) {
        struct local_type earlier = type_at(zone, time - distance), later = type_at(zone, time + distance);
        if (earlier.is_summer == is_summer) return earlier.offset;
        if (later.is_summer == is_summer) return later.offset;
    }
    return otherwise;
}

time_t mktime(struct tm *date) {
    const struct zone *zone = zone_in_force();
    if (!zone) return -1;
    time_t local = __seconds_of(date);
    struct local_type type = type_of_local(zone, local);
    if (date->tm_isdst >= 0 && type.is_summer != (date->tm_isdst > 0)) {
        type.offset = offset_in_season(zone, local - type.offset, date->tm_isdst > 0, type.offset);
    }
    return date_in(zone, local - type.offset, date) ? local - type.offset : -1;
}

__strong_reference(mktime, timelocal);
