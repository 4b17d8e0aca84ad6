lib_LTLIBRARIES = libstack.la
libstack_la_SOURCES = stack.c stack.h
libstack_la_LDFLAGS = -export-symbols-regex '^stack_'

check_PROGRAMS = test_stack
test_stack_CPPFLAGS = -DPOINTER_BYTES=SIZEOF_VOID_P
test_stack_LDADD = libstack.la
TESTS = test_stack
