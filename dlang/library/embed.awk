# Turns the D files that it is given into an array of struct d_text.
function finish() {
    if (NR > 1)
        printf "    , %d, NULL},\n", size
}

BEGIN { print "static const struct d_text standard_library[] = {" }

FNR == 1 {
    finish()
    name = FILENAME
    sub(/.*\//, "", name)
    printf "    {'L', \"%s\",\n", name
    size = 0
}

{
    size += length($0) + 1
    gsub(/[\\"]/, "\\\\&")
    printf "     \"%s\\n\"\n", $0
}

END {
    finish()
    print "};"
}
