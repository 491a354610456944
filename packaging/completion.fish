complete -c gradus -a '(gradus complete (commandline -cp) 2>/dev/null)'
