pkg_check_modules(GPT2_NEEDS REQUIRED IMPORTED_TARGET libpcre2-8)

add_library(gpt2_parts STATIC folder.c model.c options.c replay.c tokenizer.c trainer.c weights.c words.c)
target_link_libraries(gpt2_parts PUBLIC example_support PkgConfig::GPT2_NEEDS)

add_executable(gpt2 generate.c)
add_executable(gpt2_finetune finetune.c)
add_executable(gpt2_perplexity perplexity.c)
foreach(program gpt2 gpt2_finetune gpt2_perplexity)
  target_link_libraries(${program} PRIVATE gpt2_parts)
endforeach()
