/*
 * PostgreSQL latency by query, in microseconds. The most time in all comes last.
 *
 *     dtrec -s postgres-queries.d --tree -x byfile -p POSTMASTER -o queries.dtr
 *
 * query-start and query-done see only simple queries. A client that sends parameters, or prepares
 * a statement, runs it with an Execute message, and no probe there carries its text. But whatever
 * a backend works on, it reports to pg_stat_activity, and that passes statement-status.
 */

#pragma D option quiet
#pragma D option aggsortpos=1
#pragma D option strsize=1024

self string status;
self string query;
self int is_simple, depth;

postgresql*:::statement-status
/arg0 != 0/
{
    self->status = copyinstr(arg0);
}

/* A query that failed fires no done probe. The backend reports no text once it is idle again. */
postgresql*:::statement-status
/arg0 == 0/
{
    self->is_simple = 0;
    self->depth = 0;
}

postgresql*:::query-start
{
    self->is_simple = 1;
    self->query = copyinstr(arg0);
    self->start = timestamp;
}

/* Executions nest: a function or a cursor may run another. */
postgresql*:::query-execute-start
/!self->is_simple && self->depth++ == 0/
{
    self->query = self->status;
    self->start = timestamp;
}

postgresql*:::query-done,
postgresql*:::query-execute-done
/probename == "query-done" ? self->is_simple : self->depth > 0 && --self->depth == 0/
{
    this->ns = timestamp - self->start;
    @calls[self->query] = count();
    @total[self->query] = sum(this->ns);
    @median[self->query] = percentile(this->ns, 50);
    @longest[self->query] = max(this->ns);
    self->is_simple = 0;
}

census:::unfinished
/self->is_simple || self->depth > 0/
{
    this->query = strjoin("(unfinished) ", self->query);
    @calls[this->query] = count();
    @total[this->query] = sum(timestamp - self->start);
    @median[this->query] = percentile(timestamp - self->start, 50);
    @longest[this->query] = max(timestamp - self->start);
}

END
{
    normalize(@total, 1000);
    normalize(@median, 1000);
    normalize(@longest, 1000);
    printf("%8s %12s %10s %10s  %s\n", "COUNT", "TOTAL", "MEDIAN", "LONGEST", "QUERY");
    printa("%@8d %@12d %@10d %@10d  %s\n", @calls, @total, @median, @longest);
}
