# shellcheck shell=bash
# The program completes whole words. Bash replaces only what follows a word's last : or =.
_gradus() {
    local line=${COMP_LINE:0:COMP_POINT} word
    word=${line##* }
    mapfile -t COMPREPLY < <("${1/#\~/$HOME}" complete "$line" 2>/dev/null)
    COMPREPLY=("${COMPREPLY[@]#"${word%"$2"}"}")
    [[ ${COMPREPLY[0]} != *= ]] || compopt -o nospace
}
complete -o default -F _gradus gradus
