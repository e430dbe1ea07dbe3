/* Networking: the arguments of the ip, tcp and udp providers.  */

typedef uint32_t ipaddr_t, in_addr_t, socklen_t;
typedef uint16_t sa_family_t;

/* As system calls take them, for use with copyin(). Ports here are in network order. */
struct in_addr {
    in_addr_t s_addr;
};

typedef struct in6_addr {
    union {
        uint8_t s6_addr[16];
        uint16_t s6_addr16[8];
        uint32_t s6_addr32[4];
        union {
            uint8_t u6_addr8[16];
            uint16_t u6_addr16[8];
            uint32_t u6_addr32[4];
        } in6_u;
    };
} in6_addr_t;

struct sockaddr {
    sa_family_t sa_family;
    char sa_data[14];
};

struct sockaddr_in {
    sa_family_t sin_family;
    in_port_t sin_port;
    struct in_addr sin_addr;
    unsigned char sin_zero[8];
};

struct sockaddr_in6 {
    sa_family_t sin6_family;
    in_port_t sin6_port;
    uint32_t sin6_flowinfo;
    struct in6_addr sin6_addr;
    uint32_t sin6_scope_id;
};

struct sockaddr_un {
    sa_family_t sun_family;
    char sun_path[108];
};

inline int ARPHRD_ETHER = 1;
inline int ARPHRD_INFINIBAND = 32;

/* The ports in these are in host order. */
#pragma D recorded

typedef struct pktinfo {
    uintptr_t pkt_addr;
} pktinfo_t;

typedef struct csinfo {
    uintptr_t cs_addr;
    uint64_t cs_cid;
    pid_t cs_pid;
    string cs_execname;
} csinfo_t;

typedef struct ipinfo {
    uint8_t ip_ver;
    uint32_t ip_plength;
    string ip_saddr, ip_daddr;
} ipinfo_t;

typedef struct ifinfo {
    string if_name;
    int8_t if_local;
    uintptr_t if_addr;
} ifinfo_t;

typedef struct ipv4info {
    uint8_t ipv4_ver, ipv4_ihl, ipv4_tos;
    uint16_t ipv4_length, ipv4_ident;
    uint8_t ipv4_flags;
    uint16_t ipv4_offset;
    uint8_t ipv4_ttl, ipv4_protocol;
    string ipv4_protostr;
    uint16_t ipv4_checksum;
    ipaddr_t ipv4_src, ipv4_dst;
    string ipv4_saddr, ipv4_daddr;
} ipv4info_t;

typedef struct ipv6info {
    uint8_t ipv6_ver, ipv6_tclass;
    uint32_t ipv6_flow;
    uint16_t ipv6_plen;
    uint8_t ipv6_nexthdr;
    string ipv6_nextstr;
    uint8_t ipv6_hlim;
    string ipv6_saddr, ipv6_daddr;
} ipv6info_t;

typedef struct tcpinfo {
    uint16_t tcp_sport, tcp_dport;
    uint32_t tcp_seq, tcp_ack;
    uint8_t tcp_offset, tcp_flags;
    uint16_t tcp_window, tcp_checksum, tcp_urgent;
} tcpinfo_t;

typedef struct tcpsinfo {
    uintptr_t tcps_addr;
    int tcps_local, tcps_active;
    uint16_t tcps_lport, tcps_rport;
    string tcps_laddr, tcps_raddr;
    int32_t tcps_state;
    uint32_t tcps_iss, tcps_suna, tcps_snxt, tcps_rack, tcps_rnxt, tcps_swnd;
    int32_t tcps_snd_ws;
    uint32_t tcps_rwnd;
    int32_t tcps_rcv_ws;
    uint32_t tcps_cwnd, tcps_cwnd_ssthresh, tcps_rto, tcps_mss;
    int tcps_retransmit;
    uint32_t tcps_rtt;
} tcpsinfo_t;

typedef struct tcplsinfo {
    int32_t tcps_state;
} tcplsinfo_t;

typedef struct udpinfo {
    uint16_t udp_sport, udp_dport, udp_length, udp_checksum;
} udpinfo_t;

typedef struct udpsinfo {
    uintptr_t udps_addr;
    uint16_t udps_lport, udps_rport;
    string udps_laddr, udps_raddr;
} udpsinfo_t;

enum {
    AF_UNSPEC = 0, AF_UNIX = 1, AF_LOCAL = 1, AF_INET = 2, AF_INET6 = 10, AF_NETLINK = 16,
    AF_PACKET = 17
};
enum { SOCK_STREAM = 1, SOCK_DGRAM = 2, SOCK_RAW = 3, SOCK_SEQPACKET = 5 };
enum {
    IPPROTO_IP = 0, IPPROTO_ICMP = 1, IPPROTO_IGMP = 2, IPPROTO_TCP = 6, IPPROTO_UDP = 17,
    IPPROTO_IPV6 = 41, IPPROTO_ICMPV6 = 58, IPPROTO_SCTP = 132, IPPROTO_RAW = 255
};

/* tcp_flags */
enum {
    TH_FIN = 0x01, TH_SYN = 0x02, TH_RST = 0x04, TH_PUSH = 0x08, TH_PSH = 0x08, TH_ACK = 0x10,
    TH_URG = 0x20, TH_ECE = 0x40, TH_CWR = 0x80
};

/* tcps_state, with the numbers that Linux uses. */
enum {
    TCP_STATE_ESTABLISHED = 1, TCP_STATE_SYN_SENT, TCP_STATE_SYN_RECEIVED, TCP_STATE_FIN_WAIT_1,
    TCP_STATE_FIN_WAIT_2, TCP_STATE_TIME_WAIT, TCP_STATE_CLOSED, TCP_STATE_CLOSE_WAIT,
    TCP_STATE_LAST_ACK, TCP_STATE_LISTEN, TCP_STATE_CLOSING, TCP_STATE_NEW_SYN_RECEIVED
};

inline string tcp_state_string[int state] =
    state == TCP_STATE_ESTABLISHED ? "state-established" :
    state == TCP_STATE_SYN_SENT ? "state-syn-sent" :
    state == TCP_STATE_SYN_RECEIVED || state == TCP_STATE_NEW_SYN_RECEIVED ? "state-syn-received" :
    state == TCP_STATE_FIN_WAIT_1 ? "state-fin-wait-1" :
    state == TCP_STATE_FIN_WAIT_2 ? "state-fin-wait-2" :
    state == TCP_STATE_TIME_WAIT ? "state-time-wait" :
    state == TCP_STATE_CLOSED ? "state-closed" :
    state == TCP_STATE_CLOSE_WAIT ? "state-close-wait" :
    state == TCP_STATE_LAST_ACK ? "state-last-ack" :
    state == TCP_STATE_LISTEN ? "state-listen" :
    state == TCP_STATE_CLOSING ? "state-closing" : "<unknown>";
