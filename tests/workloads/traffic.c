/*
 * traffic ADDRESS: two processes named "server" and "client" talk over loopback, and print the
 * server's pid, the client's pid, the TCP port, the UDP port and a port that refuses.
 *
 * Over TCP the client sends 3 x 1000 bytes and shuts down; the server then answers with 200000.
 * Over UDP the client sends 100 bytes twice, and the server answers with 30.
 * With "-" as a second argument, it waits for a byte on stdin once it has connected.
 */
#include <err.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

struct place {
    union {
        struct sockaddr any;
        struct sockaddr_in6 widest;
    };
    socklen_t size;
    int fd;
};

static char bytes[200000];

/* The client waits for accept(), or its data could overtake the handshake on another CPU. */
static int accepted[2];

static long must(long result, const char *what)
{
    if (result < 0)
        err(1, "%s", what);
    return result;
}

static struct place bound(const char *host, int type)
{
    struct addrinfo *found;
    if (getaddrinfo(host, "0", &(struct addrinfo){.ai_flags = AI_NUMERICHOST}, &found) != 0)
        errx(1, "%s is no address", host);
    struct place place = {.size = found->ai_addrlen};
    place.fd = (int)must(socket(found->ai_family, type, 0), "socket");
    must(bind(place.fd, found->ai_addr, found->ai_addrlen), "bind");
    must(getsockname(place.fd, &place.any, &place.size), "getsockname");
    freeaddrinfo(found);
    return place;
}

static void drain(int fd)
{
    while (must(read(fd, bytes, sizeof bytes), "read") > 0)
        continue;
}

static void serve(const struct place *stream, const struct place *datagrams)
{
    int fd = (int)must(accept(stream->fd, NULL, NULL), "accept");
    must(write(accepted[1], "", 1), "write");
    drain(fd);
    must(write(fd, bytes, sizeof bytes), "write");
    close(fd);
    struct place peer = {.size = sizeof peer.widest};
    for (int i = 0; i < 2; i++)
        must(recvfrom(datagrams->fd, bytes, 100, 0, &peer.any, &peer.size), "recvfrom");
    must(sendto(datagrams->fd, bytes, 30, 0, &peer.any, peer.size), "sendto");
}

static void ask(const struct place *stream, const struct place *datagrams,
                const struct place *closed, int waits)
{
    int family = stream->any.sa_family, fd = socket(family, SOCK_STREAM, 0);
    must(connect(fd, &stream->any, stream->size), "connect");
    must(read(accepted[0], bytes, 1), "read");
    if (waits) {
        must(write(1, "connected\n", 10), "write");
        must(read(0, bytes, 1), "read");
    }
    for (int i = 0; i < 3; i++)
        must(write(fd, bytes, 1000), "write");
    shutdown(fd, SHUT_WR);
    drain(fd);
    close(fd);
    fd = socket(family, SOCK_DGRAM, 0);
    for (int i = 0; i < 2; i++)
        must(sendto(fd, bytes, 100, 0, &datagrams->any, datagrams->size), "sendto");
    must(recv(fd, bytes, 30, 0), "recv");
    if (connect(socket(family, SOCK_STREAM, 0), &closed->any, closed->size) == 0)
        errx(1, "a closed port answered");
}

int main(int count, char **words)
{
    if (count < 2)
        errx(2, "usage: traffic ADDRESS [-]");
    prctl(PR_SET_NAME, "server");
    struct place stream = bound(words[1], SOCK_STREAM), datagrams = bound(words[1], SOCK_DGRAM);
    struct place closed = bound(words[1], SOCK_STREAM);
    must(listen(stream.fd, 1), "listen");
    must(pipe(accepted), "pipe");
    pid_t client = (pid_t)must(fork(), "fork");
    if (client == 0) {
        prctl(PR_SET_NAME, "client");
        close(stream.fd);
        close(datagrams.fd);
        ask(&stream, &datagrams, &closed, count > 2);
        return 0;
    }
    serve(&stream, &datagrams);
    int status;
    must(wait(&status), "wait");
    printf("%d %d %d %d %d\n", getpid(), client, ntohs(stream.widest.sin6_port),
           ntohs(datagrams.widest.sin6_port), ntohs(closed.widest.sin6_port));
    return status != 0;
}
