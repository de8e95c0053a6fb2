# Completes commands and flags from the program's own help.
complete -c cairn -f -n __fish_use_subcommand \
    -a '(cairn --help | string replace -rf "^  ([a-z]+) +" "\$1\t")'
complete -c cairn -n 'not __fish_use_subcommand; and string match -q -- "-*" (commandline -ct)' \
    -a '(cairn (commandline -opc)[2] --help 2>/dev/null | string match -rg "^  (-\S+)" | string split ,)'
