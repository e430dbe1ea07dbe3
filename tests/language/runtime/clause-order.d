/* args: -q */
/* status: 3 */
END { printf("end\n"); exit(3); }
tick-3s { printf("three\n"); exit(1); }
tick-3s { printf("never\n"); }
tick-2s { printf("two\n"); }
BEGIN { printf("first\n"); }
BEGIN, END { printf("%s\n", probename); }
