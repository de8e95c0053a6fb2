# Writes the viewer's files in FOLDER as C++ string literals, to FOLDER/embedded.inc.
set(text "")
foreach(file index.html main.js main.css shared.js svg.js)
  file(READ ${FOLDER}/${file} hex HEX)
  file(SIZE ${FOLDER}/${file} size)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${hex}")
  string(APPEND text "PageFile{\"${file}\", {\"${escaped}\", ${size}}},\n")
endforeach()
file(WRITE ${FOLDER}/embedded.inc "${text}")
