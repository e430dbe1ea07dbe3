/* A fault loses the clause's output but not its assignments. ERROR runs, then the next clause. */
#pragma D option quiet

int zero, three[3];
BEGIN { printf("lost\n"); kept = 1; trace(1 / zero); kept = 2; }
BEGIN /0 != *(int *)24/ { printf("never\n"); }
BEGIN { three[zero - 1] = 1; }
BEGIN { bcopy("abc", alloca(8), 9); }
BEGIN { printf("kept %d\n", kept); exit(0); }
ERROR { printf("clause %d action %d fault %d value %d\n", arg2, arg3, arg4, (int64_t)arg5); }
