#!/usr/sbin/dtrace -s
#pragma D option quiet
/* A byte-order mark, CRLF, a no-break space and no last newline. */
BEGIN
{
 printf("café\n"); // “quoted”
	exit(0);
}