if(WICK_SANITIZE)
  add_executable(planted_fault planted_fault.c)
  target_link_libraries(planted_fault PRIVATE wick_internal Threads::Threads)
endif()
