#!/bin/bash
# Completes commands and flags from the program's own help.
_cairn() {
  local word=${COMP_WORDS[COMP_CWORD]} choices index
  for ((index = 2; index < COMP_CWORD; index++)); do
    [[ ${COMP_WORDS[index]} == -- ]] || continue
    if declare -F _command_offset >/dev/null; then _command_offset $((index + 1)); fi
    return
  done
  if ((COMP_CWORD == 1)); then
    choices=$("$1" --help | awk '/^  [a-z]/ { print $1 }')
  elif [[ $word == -* ]]; then
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null | awk '/^  -/ { print $1 }' | tr , ' ')
  else
    choices=$("$1" "${COMP_WORDS[1]}" --help 2>/dev/null |
      awk -v flag="$3" '$1 == flag && $2 ~ /\|/ { sub(/=.*/, "", $2); print $2 }' | tr '|' ' ')
  fi
  mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}
complete -o default -F _cairn cairn
