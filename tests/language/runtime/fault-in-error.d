/* A fault in ERROR does not fire it again. */
#pragma D option quiet

int zero;
BEGIN { trace(1 % zero); }
ERROR { fired++; trace(1 / zero); }
BEGIN { printf("%d\n", fired); exit(0); }
