/*
 * A request that is slow for a reason known by construction. The client waits on a socket for the
 * server, which waits for a lock, whose holder sleeps for 300 ms and then computes for 100 ms.
 * It prints the ids of the client, the server and the holder.
 */
#include <netinet/in.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t is_held;
static pid_t holder_id;

static void require(int condition)
{
    if (!condition)
        abort();
}

static long cpu_milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((noinline)) static void dawdle(void)
{
    require(usleep(300000) == 0);
}

__attribute__((noinline)) static void compute(void)
{
    for (long end = cpu_milliseconds() + 100; cpu_milliseconds() < end;)
        for (volatile int i = 0; i < 1000000; i++)
            continue;
}

static void *hold(void *unused)
{
    pthread_setname_np(pthread_self(), "holder");
    holder_id = gettid();
    pthread_mutex_lock(&lock);
    sem_post(&is_held);
    dawdle();
    compute();
    pthread_mutex_unlock(&lock);
    return unused;
}

static void serve(int listener)
{
    pthread_t holder;
    char byte;
    pthread_setname_np(pthread_self(), "server");
    int connection = accept(listener, NULL, NULL);
    require(read(connection, &byte, 1) == 1 && sem_init(&is_held, 0, 0) == 0);
    require(pthread_create(&holder, NULL, hold, NULL) == 0 && sem_wait(&is_held) == 0);
    pthread_mutex_lock(&lock);
    require(write(connection, &byte, 1) == 1 && pthread_join(holder, NULL) == 0);
    printf("%d %d %d\n", getppid(), getpid(), holder_id);
}

int main(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    char byte = 'x';
    require(bind(listener, &address, size) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, &address, &size) == 0);
    if (fork() == 0) {
        serve(listener);
        return 0;
    }
    require(connect(client, &address, size) == 0);
    require(write(client, &byte, 1) == 1 && read(client, &byte, 1) == 1);
    wait(NULL);
    return 0;
}
