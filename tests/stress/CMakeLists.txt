add_executable(failing_allocations failing_allocations.cpp ../runtime/allocation_counter.cpp)
target_include_directories(failing_allocations PRIVATE ..)
target_link_libraries(failing_allocations PRIVATE intarsia)
add_test(NAME failing_allocations COMMAND failing_allocations ${digits_model})
