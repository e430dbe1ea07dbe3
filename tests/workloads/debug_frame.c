/* A seed for fuzzing: a tiny program whose unwind rules are only in .debug_frame. */
/* flags: -g -nostdlib -static -fno-asynchronous-unwind-tables -Wl,-e,main,-z,noseparate-code */
static volatile int sum;

static inline void folded(int count)
{
    volatile char room[200];
    room[count] = 1;
    sum += room[0];
}

__attribute__((noinline)) static void called(int count)
{
    folded(count);
}

int main(void)
{
    for (;;)
        called(sum);
}
