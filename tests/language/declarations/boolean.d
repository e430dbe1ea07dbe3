#pragma D option quiet
boolean_t done;
BEGIN { done = B_TRUE; printf("%d %d %d\n", done, B_FALSE, sizeof (boolean_t)); exit(0); }
