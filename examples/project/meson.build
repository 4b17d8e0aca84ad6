project('stack', 'c', default_options: ['c_std=c11'])

pointer_bytes = meson.get_compiler('c').sizeof('void *')
stack = shared_library('stack', 'stack.c', version: '1.0.0')
test_stack = executable('test_stack', 'test_stack.c', c_args: f'-DPOINTER_BYTES=@pointer_bytes@', link_with: stack)
test('stack', test_stack)
