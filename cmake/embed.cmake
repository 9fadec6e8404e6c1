# Writes OUTPUT, a C file that holds texts in the arrays PREFIX_file_names and PREFIX_file_texts, which end
# with NULL. FILES lists them, relative to ROOT; those in a device/ folder go by their bare names. EMPTY names
# more files, which have no text.

foreach(name ${EMPTY})
  string(APPEND names "\"${name}\", ")
  string(APPEND texts "\"\", ")
endforeach()
foreach(file ${FILES})
  string(REGEX REPLACE "^(.*/device|\\.\\./include)/" "" name ${file})
  file(READ ${ROOT}/${file} hex HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped ${hex})
  string(APPEND names "\"${name}\", ")
  string(APPEND texts "\n\"${escaped}\",")
endforeach()
file(WRITE ${OUTPUT} "const char *const ${PREFIX}_file_names[] = {${names}0};\n"
                     "const char *const ${PREFIX}_file_texts[] = {${texts}0};\n")
