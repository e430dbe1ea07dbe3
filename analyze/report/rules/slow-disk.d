/*
 * Disks that fail requests, or are slow to serve them. A burst of writes queues up on any disk, so
 * a request is judged by how long the disk completed nothing at all while it was under way.
 */

#pragma D option quiet

inline int64_t SLOW = 30000000; /* a spinning disk needs about a third of this */
inline int64_t LEAST = 500000000; /* of such requests in all */

int64_t started[int64_t], completed[string], slow_time[string];
pid_t owner[int64_t], owner_thread[int64_t];
string owner_name[int64_t];
int slow_count[string], count[string];

/* The slow requests of one kind that a program made of a disk, and the longest of them. */
struct victim {
    int64_t lost, longest, start;
    pid_t process, thread;
    string file;
};

struct victim victims[string];

io:::start
{
    started[arg0] = timestamp;
    owner[arg0] = pid;
    owner_thread[arg0] = tid;
    owner_name[arg0] = execname;
}

io:::done
/started[arg0]/
{
    this->disk = args[1]->dev_statname;
    this->kind = args[0]->b_flags & B_READ ? "read" : args[0]->b_bcount ? "write" : "flush";
    this->ns = timestamp - started[arg0];
    this->pause = timestamp - completed[this->disk];
    this->pause = this->pause < this->ns ? this->pause : this->ns;
    this->is_slow = this->pause >= SLOW;
    this->has_failed = (args[0]->b_flags & B_ERROR) && !(args[0]->b_flags & B_ASYNC);
    completed[this->disk] = timestamp;
    count[this->disk]++;
}

io:::done
/this->is_slow/
{
    this->who = strjoin(strjoin(this->disk, this->kind), owner_name[arg0]);
    victims[this->who].lost += this->pause;
    if (this->ns > victims[this->who].longest) {
        victims[this->who].longest = this->ns;
        victims[this->who].start = started[arg0];
        victims[this->who].process = owner[arg0];
        victims[this->who].thread = owner_thread[arg0];
        victims[this->who].file = args[2]->fi_pathname;
    }
}

/*
 * A few slow requests among very many quick ones are what any busy disk has. The finding names the
 * program that lost most in all, and not a bystander whose one request happened to be the longest.
 */
io:::done
/this->is_slow/
{
    slow_time[this->disk] += this->pause;
    slow_count[this->disk]++;
    this->passes = this->pause >= LEAST || (slow_time[this->disk] >= LEAST &&
                                            slow_count[this->disk] * 20 > count[this->disk]);
    this->ns = victims[this->who].longest;
    this->start = victims[this->who].start;
    printf("found %d %d %d: disk %s\n", victims[this->who].lost, this->passes, this->start,
           this->disk);
    printf("by %d %d: %s\n", victims[this->who].process, victims[this->who].thread,
           owner_name[arg0]);
    printf("says: waited %d ns for a %s on disk %s, which is slow\n", this->ns, this->kind,
           this->disk);
    printf("total: %d of the disk's %d requests so far were slow, and took %d ns\n",
           slow_count[this->disk], count[this->disk], slow_time[this->disk]);
    if (victims[this->who].file != "<none>")
        printf("detail: file: %s\n", victims[this->who].file);
    printf("next: -s iosnoop --from %u --to %u\n", this->start - 100000000,
           this->start + this->ns + 100000000);
}

io:::done
/this->has_failed/
{
    printf("found %d %d %d: errors of %s\n", timestamp, 1, timestamp, this->disk);
    printf("says: had a %s fail on disk %s\n", this->kind, this->disk);
    printf("by %d %d: %s\n", owner[arg0], owner_thread[arg0], owner_name[arg0]);
    if (args[2]->fi_pathname != "<none>")
        printf("detail: file: %s\n", args[2]->fi_pathname);
    printf("next: -s iosnoop --from %u --to %u\n", started[arg0] - 100000000,
           timestamp + 100000000);
}

io:::done
{
    started[arg0] = owner[arg0] = owner_thread[arg0] = 0;
    owner_name[arg0] = NULL;
}
