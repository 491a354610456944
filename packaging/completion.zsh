#compdef gradus
local -a found=(${(f)"$(${~words[1]} complete "${words[1,CURRENT]}" 2>/dev/null)"})
compadd -S '' -- ${(M)found:#*=}
compadd -- ${found:#*=}
(( $#found )) || _files
