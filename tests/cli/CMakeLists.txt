# The wick command, tried as its users would.
if(NOT TARGET wick_cli OR CMAKE_CROSSCOMPILING)
  return()
endif()

add_executable(cli_samples samples.c)
target_link_libraries(cli_samples PRIVATE wick)

file(GLOB scripts CONFIGURE_DEPENDS test_*.sh)
foreach(script ${scripts})
  string(REGEX REPLACE ".*/test_(.*)\\.sh" "cli.\\1" name ${script})
  add_test(NAME ${name} COMMAND bash ${script} $<TARGET_FILE:wick_cli> $<TARGET_FILE:cli_samples>)
endforeach()
