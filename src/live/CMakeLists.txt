find_library(NCURSES ncursesw REQUIRED)
find_library(TINFO tinfo REQUIRED)
cairn_stage(live USES agent analysis capture LINKS ${NCURSES} ${TINFO})
