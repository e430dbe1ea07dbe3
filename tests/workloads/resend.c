/*
 * Makes TCP send 500 bytes again: the receiver drops all that arrives until the kernel has counted
 * a retransmission. It prints its pid, the receiver's port and the kernel's final count.
 */
#include <err.h>
#include <linux/filter.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <unistd.h>

static unsigned retransmissions(int fd)
{
    struct tcp_info info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}) != 0)
        err(1, "TCP_INFO");
    return info.tcpi_total_retrans;
}

int main(void)
{
    struct sockaddr_in place = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct sockaddr *address = (struct sockaddr *)&place;
    int listener = socket(AF_INET, SOCK_STREAM, 0), sender = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, address, sizeof place) || listen(listener, 1) ||
        getsockname(listener, address, &(socklen_t){sizeof place}) ||
        connect(sender, address, sizeof place))
        err(1, "cannot connect");
    int receiver = accept(listener, NULL, NULL);
    struct sock_fprog drop = {1, &(struct sock_filter)BPF_STMT(BPF_RET | BPF_K, 0)};
    char bytes[500] = "";
    if (setsockopt(receiver, SOL_SOCKET, SO_ATTACH_FILTER, &drop, sizeof drop) ||
        write(sender, bytes, sizeof bytes) != sizeof bytes)
        err(1, "cannot send");
    while (retransmissions(sender) == 0)
        usleep(10000);
    if (setsockopt(receiver, SOL_SOCKET, SO_DETACH_FILTER, &(int){0}, sizeof(int)) ||
        read(receiver, bytes, sizeof bytes) != sizeof bytes)
        err(1, "cannot receive");
    printf("%d %d %u\n", getpid(), ntohs(place.sin_port), retransmissions(sender));
    return 0;
}
