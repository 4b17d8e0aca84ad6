CPPFLAGS = -DPOINTER_BYTES=__SIZEOF_POINTER__

test: test_stack
	./test_stack

test_stack: test_stack.c libstack.so
	$(CC) $(CPPFLAGS) $(CFLAGS) -o $@ test_stack.c -L. -lstack '-Wl,-rpath,$$ORIGIN'

libstack.so: stack.c stack.h
	$(CC) $(CFLAGS) -shared -fPIC -o $@ stack.c

.PHONY: test
