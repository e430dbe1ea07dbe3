#pragma D depends_on library errno.d
inline long KIB = 1024;
inline long SECOND = 1000000000;
