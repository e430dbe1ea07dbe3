/* A slash closes a predicate only where no divisor can follow. */
#pragma D option quiet

BEGIN { n = 12; }
BEGIN /n / 4 == 3/ { printf("divided\n"); }
BEGIN/n/(2)/6/{ printf("no spaces\n"); }
BEGIN /n / 13/ { printf("never\n"); }
BEGIN /n/ /* why */ // and why
{ printf("after comments\n"); }
dtrace:::B?G*, :::END /visits++ == 0/ { printf("first of %s\n", probename); }
BEGIN /!self->seen/ { self->seen = 1; printf("assigned only here\n"); };
BEGIN { exit(0); }
