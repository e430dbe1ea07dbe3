# Turns a program's --help, which its option tables write, into a manual page. The help of each
# subcommand may follow that of the program. Set `program` and `version`.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/'/, "\\(aq", text)
    return (text ~ /^\./ ? "\\&" : "") text
}

function heading(title) {
    if (helps == 1)
        print ".SH " toupper(title)
    else
        print ".PP"
}

BEGIN {
    purpose["dtrec"] = "record the probes that a D program selects"
    purpose["dtanalyze"] = "run a D program over a capture"
    purpose["dttool"] = "inspect, edit and import captures"
    printf ".TH %s 1 \"\" \"dtrec %s\"\n.nh\n.ad l\n", toupper(program), version
    printf ".SH NAME\n%s \\- %s\n", program, purpose[program]
}

/^Usage: / {
    print ++helps == 1 ? ".SH SYNOPSIS" : ".SH " toupper($2 " " $3)
    part = "usage"
    has_options = 0
    sub(/^Usage:/, "")
}

/^$/ {
    if (part == "usage")
        heading("description")
    if (part == "usage")
        part = "description"
    next
}

/^Examples:$/ { heading("examples"); part = "examples"; next }

/^[A-Z][A-Za-z ,]*:$/ || (/^  -/ && part == "description") {
    if (!has_options++)
        heading("options")
    part = "options"
    if (sub(/:$/, "")) {
        print ".SS " $0
        next
    }
}

part == "usage" || part == "examples" { sub(/^ +/, ""); print roff($0) "\n.br"; next }

# A name and its explanation, which is on the next line if the name is long.
/^  [^ ]/ {
    sub(/^  /, "")
    gap = index($0, "  ")
    print ".TP\n\\fB" roff(gap ? substr($0, 1, gap - 1) : $0) "\\fR"
    if (!gap)
        next
    $0 = substr($0, gap)
}

{ sub(/^ +/, ""); print roff($0) }

END {
    print ".SH SEE ALSO"
    for (i = 1; i <= split("dtrec dtanalyze dttool", others); i++)
        if (others[i] != program)
            print ".BR " others[i] " (1),"
    print "and the manual in \\fIshare/doc/dtrec\\fR under the same prefix."
}
