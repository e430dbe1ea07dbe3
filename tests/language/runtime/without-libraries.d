/* args: -q -x nolibs */
inline uint8_t ENOENT = 99;
BEGIN { printf("%d %d\n", ENOENT, strlen(execname)); exit(0); }
