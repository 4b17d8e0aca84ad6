cmake_minimum_required(VERSION 3.16)
project(stack C)

add_library(stack SHARED stack.c)
target_compile_features(stack PUBLIC c_std_11)

add_executable(test_stack test_stack.c)
target_compile_definitions(test_stack PRIVATE POINTER_BYTES=${CMAKE_SIZEOF_VOID_P})
target_link_libraries(test_stack stack)

enable_testing()
add_test(NAME stack COMMAND test_stack)
