/*
 * mishaps deadlock   two threads take two mutexes in opposite orders, while a third stays lively
 * mishaps crash      uses the connection that it failed to make, and prints the port
 */
/* flags: -pthread */
#include <netinet/in.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static pthread_mutex_t accounts = PTHREAD_MUTEX_INITIALIZER, ledger = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t both_held;

static __attribute__((noinline)) void *transfer(void *unused)
{
    pthread_mutex_lock(&accounts);
    pthread_barrier_wait(&both_held);
    pthread_mutex_lock(&ledger);
    return unused;
}

static __attribute__((noinline)) void *reconcile(void *unused)
{
    pthread_mutex_lock(&ledger);
    pthread_barrier_wait(&both_held);
    pthread_mutex_lock(&accounts);
    return unused;
}

static int deadlock(void)
{
    pthread_t thread;

    pthread_barrier_init(&both_held, NULL, 3);
    pthread_create(&thread, NULL, transfer, NULL);
    pthread_create(&thread, NULL, reconcile, NULL);
    pthread_barrier_wait(&both_held);
    puts("locked");
    fflush(stdout);
    while (usleep(100000) == 0)
        continue;
    return 0;
}

static __attribute__((noinline)) int *connect_to_database(void)
{
    static int client;
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    int holder = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(holder, (struct sockaddr *)&address, size) != 0 ||
        getsockname(holder, (struct sockaddr *)&address, &size) != 0)
        _exit(1);
    printf("%d\n", ntohs(address.sin_port));
    fflush(stdout);
    client = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(client, (struct sockaddr *)&address, size) == 0)
        return &client;
    perror("no database");
    return NULL;
}

static __attribute__((noinline)) int run_query(int *volatile connection)
{
    return write(*connection, "?", 1) != 1;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "deadlock") == 0)
        return deadlock();
    return run_query(connect_to_database()) + 1;
}
