/*
 * Slow requests over TCP: the time from a client's last data to the server's first, at either end.
 *
 * A client that asks to be told of news waits long as well. Its waits mostly end when the server's
 * timer runs out, so two of the same length on one connection take the finding back.
 */

#pragma D option quiet

inline int64_t LEAST = 400000000;
inline int64_t WORTH_A_MENTION = 50000000;

inline int CLIENT = 1;
inline int SERVER = 2;

/* Where the handshake was not seen: Linux gives clients even ports from 32768 up. */
inline int guess[int local, int remote] =
    local < 32768 || remote < 32768 ? (local < remote ? SERVER : CLIENT) :
    local % 2 == remote % 2 ? 0 : local % 2 ? SERVER : CLIENT;

/* By a connection's two ports. */
int role[int];
int64_t asked[int], took[int];
id_t asker[int];
int slow_count[string];

/* Optional: handshakes. */
tcp:::connect-established, tcp:::accept-established
{
    this->ports = args[3]->tcps_lport << 16 | args[3]->tcps_rport;
    role[this->ports] = probename == "accept-established" ? SERVER : CLIENT;
    asked[this->ports] = took[this->ports] = 0;
}

tcp:::send, tcp:::receive
/args[2]->ip_plength > args[4]->tcp_offset/
{
    this->ports = args[3]->tcps_lport << 16 | args[3]->tcps_rport;
    this->role = role[this->ports] ? role[this->ports] :
                                     guess[args[3]->tcps_lport, args[3]->tcps_rport];
    if (this->role == (probename == "send" ? CLIENT : SERVER)) {
        asked[this->ports] = timestamp;
        asker[this->ports] = probename == "send" && pid == args[1]->cs_pid ? tid : 0;
    } else if (asked[this->ports]) {
        this->ns = timestamp - asked[this->ports];
        asked[this->ports] = 0;
    }
}

tcp:::send, tcp:::receive
/this->ns >= WORTH_A_MENTION/
{
    this->is_server = this->role == SERVER;
    this->service = this->is_server ?
        strjoin(strjoin(args[3]->tcps_laddr, ":"), lltostr(args[3]->tcps_lport)) :
        strjoin(strjoin(args[3]->tcps_raddr, ":"), lltostr(args[3]->tcps_rport));
    this->thread = this->is_server ? (pid == args[1]->cs_pid ? tid : 0) : asker[this->ports];
    this->thread = this->thread ? this->thread : args[1]->cs_pid;
    /* Where both ends are recorded, the server's is nearer to the cause. */
    printf("found %d %d %d: service %s\n", this->ns + this->is_server * this->ns / 4,
           this->ns >= LEAST, timestamp - this->ns, this->service);
    printf("by %d %d: %s\n", args[1]->cs_pid, this->thread, args[1]->cs_execname);
    if (this->is_server)
        printf("says: took %d ns to answer a request on %s\n", this->ns, this->service);
    else
        printf("says: waited %d ns for an answer from %s\n", this->ns, this->service);
    if (this->ns >= LEAST && (this->is_server || !args[3]->tcps_local) &&
        ++slow_count[this->service] > 1)
        printf("total: %d answers took over %d ns\n", slow_count[this->service], LEAST);
    if (this->thread)
        printf("next: --why %d --from %u --to %u\n", this->thread, timestamp - this->ns, timestamp);
    if (took[this->ports] > this->ns * 9 / 10 && took[this->ports] < this->ns * 11 / 10)
        printf("doubted: service %s\n", this->service);
    took[this->ports] = this->ns;
}

tcp:::send, tcp:::receive
/args[4]->tcp_flags & (TH_FIN | TH_RST)/
{
    this->ports = args[3]->tcps_lport << 16 | args[3]->tcps_rport;
    role[this->ports] = asked[this->ports] = took[this->ports] = asker[this->ports] = 0;
}
