#pragma D option quiet
#pragma D option nspec=2
BEGIN { kept = speculation(); dropped = speculation(); none = speculation(); }
BEGIN { speculate(kept); printf("held first\n"); }
BEGIN { speculate(dropped); printf("never\n"); }
BEGIN { speculate(none); ran = 1; printf("never\n"); }
BEGIN { speculate(kept); printf("held second\n"); }
BEGIN { printf("ids %d %d %d, ran %d\n", kept, dropped, none, ran); discard(dropped); }
BEGIN { commit(kept); }
BEGIN { commit(kept); }
BEGIN { printf("free again: %d\n", speculation()); exit(0); }
