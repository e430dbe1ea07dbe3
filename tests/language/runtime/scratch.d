/* Scratch memory is zeroed, bounded, and gone when its clause ends. */
#pragma D option quiet
#pragma D option scratchsize=64
char *p;
BEGIN { p = alloca(16); bcopy("hello", p, 4); printf("%s %d\n", stringof(p), p[15]); }
BEGIN { trace(*p); }
BEGIN { alloca(64); alloca(1); }
BEGIN { p = alloca(8); p[8] = 1; }
BEGIN { s = "text"; bcopy("x", s, 1); }
BEGIN { printf("%d\n", *(char *)alloca(64)); exit(0); }
ERROR { printf("fault %d\n", arg4); }
