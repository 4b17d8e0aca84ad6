/*
 * FreeBSD's synchronisation types are pointers that start as NULL. These have the same size, alignment and initial
 * value but hold their state in place, so that locks do not show up in heap measurements.
 */
#pragma once

typedef struct pthread *pthread_t;
typedef struct pthread_attr *pthread_attr_t;
typedef int pthread_key_t;

typedef struct {
    _Alignas(16) unsigned short __kind;
    unsigned short __is_shared;
    unsigned __state, __owner, __depth;
} pthread_mutex_t;

typedef struct {
    _Alignas(16) unsigned __sequence;
    unsigned __waiters;
    int __clock;
} pthread_cond_t;

typedef struct {
    _Alignas(16) unsigned __round;
    unsigned __arrived, __count, __inside;
} pthread_barrier_t;

typedef struct {
    _Alignas(16) unsigned __state;
} pthread_spinlock_t;

typedef struct {
    _Alignas(16) unsigned long __state;
} pthread_rwlock_t;

typedef struct {
    _Alignas(16) int __value;
    int __is_shared;
} pthread_mutexattr_t, pthread_condattr_t, pthread_rwlockattr_t, pthread_barrierattr_t;

typedef struct {
    int __done;
    pthread_mutex_t __mutex;
} pthread_once_t;
