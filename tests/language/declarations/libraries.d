/* args: -q -L library */
BEGIN { printf("%d\n", kib_per_second[8192, SECOND / 2]); exit(0); }
