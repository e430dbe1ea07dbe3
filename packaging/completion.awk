# Turns the same input as manual.awk's into completion for bash. Set `program`.

/^Usage: / {
    command = helps++ ? $3 : ""
    order[helps] = command
    if (command != "")
        commands = commands " " command
}

/^Examples:/ { command = "none" }

/^  -/ {
    for (i = 1; $i ~ /^-/; i++) {
        name = $i
        is_last = !sub(/,$/, "", name)
        options[command] = options[command] " " name
        if (is_last)
            break
    }
}

END {
    print "_" program "()\n{"
    print "    local word=$2 previous=$3 choices= samples"
    print "    if [[ $word == -* ]]; then\n        case ${COMP_WORDS[1]} in"
    for (i = helps; i > 0; i--)
        printf "        %s) choices='%s' ;;\n", i == 1 ? "*" : order[i], options[order[i]]
    print "        esac"
    print "    elif [[ $previous == -s ]]; then"
    print "        samples=$(dirname \"$(readlink -f \"$(type -P \"$1\")\")\")/../share/dtrec/samples"
    print "        choices=$(cd \"$samples\" 2>/dev/null && echo *.d)"
    print "        compopt -o filenames 2>/dev/null"
    print "        mapfile -t COMPREPLY < <(compgen -f -- \"$word\")"
    print "    elif ((COMP_CWORD == 1)); then\n        choices='" commands "'\n    fi"
    print "    mapfile -t -O \"${#COMPREPLY[@]}\" COMPREPLY < <(compgen -W \"$choices\" -- \"$word\")"
    print "}\ncomplete -o default -F _" program " " program
}
