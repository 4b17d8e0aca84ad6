// usual: 1000
// Fills a folder with files, and removes each as it is listed.
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (mkdir("/tmp/many", 0700) || chdir("/tmp/many")) return 1;
    for (long count = atol(argv[1]); count > 0; count--) {
        char name[24];
        snprintf(name, sizeof name, "%ld", count);
        if (close(creat(name, 0600))) return 1;
    }
    DIR *folder = opendir(".");
    for (struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.' && unlink(entry->d_name)) return 1;
    return rmdir("/tmp/many");
}
