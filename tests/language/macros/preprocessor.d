#!/usr/sbin/dtrace -Cqs
/* args: -D BASE=20 -D GONE -U GONE */
# cpp never sees this comment
#include <stdint.h>
#include <sys/stat.h>
#include "twice.h"

BEGIN
{
#ifdef GONE
	printf("never\n");
#endif
	linux = TWICE(BASE + 1);
	printf("%d %d %d\n", linux, S_ISDIR(0040755), sizeof(uint_least16_t));
	exit(0);
}
