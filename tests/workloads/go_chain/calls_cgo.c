// go:build cgo

#include <pthread.h>
#include <unistd.h>

void back(int depth);
int c_call(int depth);
void c_burn(void);
void c_thread(void);

/* The frame pointer and Go's pointer to the goroutine are lost, as they may be in any C code. */
__attribute__((noinline)) int c_call(int depth)
{
#ifdef __x86_64__
    __asm__ volatile("mov $1, %%ebp; mov $1, %%r14d" ::: "rbp", "r14");
#endif
    if (depth < 0)
        return getppid() + 1;
    back(depth);
    return 0;
}

void c_burn(void)
{
    for (volatile int i = 0; i < 50000;)
        i++;
}

static void *c_start(void *unused)
{
    c_call(0);
    return unused;
}

void c_thread(void)
{
    pthread_t thread;
    pthread_create(&thread, NULL, c_start, NULL);
    pthread_join(thread, NULL);
}
