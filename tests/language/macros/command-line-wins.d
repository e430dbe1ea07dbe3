/* args: -q -x strsize=5 */
#pragma D option strsize=2
BEGIN { printf("%s\n", strjoin("abcd", "efgh")); exit(0); }
