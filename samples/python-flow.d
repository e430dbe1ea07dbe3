/* Python calls and returns, indented by depth. */

#pragma D option quiet

self int depth;

BEGIN { printf("%7s %s\n", "TID", "FUNCTION"); }

python*:::function-entry
{
    printf("%7d %*s-> %s  %s:%d\n", tid, 2 * self->depth, "", copyinstr(arg1),
        basename(copyinstr(arg0)), arg2);
    self->depth++;
}

/* Calls that were under way when recording began return too. */
python*:::function-return
{
    self->depth -= self->depth > 0;
    printf("%7d %*s<- %s\n", tid, 2 * self->depth, "", copyinstr(arg1));
}
