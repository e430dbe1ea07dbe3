#!/usr/bin/env dtrace -qx strsize=4 -s
# a line that starts with "# " is a comment
#
#ident "ignored"
#pragma once

BEGIN { printf("%s\n", strjoin("abc", "def")); exit(0); }
