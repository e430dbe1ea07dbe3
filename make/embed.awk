# Turns each file that it is given into a C string, named after it: page.css becomes page_css.
FNR == 1 {
    if (NR > 1)
        print "    ;"
    name = FILENAME
    sub(/.*\//, "", name)
    gsub(/[^a-z0-9]/, "_", name)
    printf "static const char %s[] =\n", name
}

{
    gsub(/[\\"?]/, "\\\\&")
    printf "    \"%s\\n\"\n", $0
}

END { print "    ;" }
