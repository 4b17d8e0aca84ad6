#pragma once
#include <pthread.h>
#include <sys/cpuset.h>

int pthread_main_np(void);
int pthread_getthreadid_np(void);
void pthread_set_name_np(pthread_t, const char *);
void pthread_get_name_np(pthread_t, char *, size_t);
int pthread_attr_get_np(pthread_t, pthread_attr_t *);
int pthread_getaffinity_np(pthread_t, size_t, cpuset_t *);
int pthread_setaffinity_np(pthread_t, size_t, const cpuset_t *);
int pthread_timedjoin_np(pthread_t, void **, const struct timespec *);
