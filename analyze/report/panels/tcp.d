/* TCP data by the socket's process and its peer. Loopback traffic shows at both ends. */

#pragma D option quiet

tcp:::send, tcp:::receive
{
    this->name = args[1]->cs_execname;
    this->peer = args[3]->tcps_raddr;
    @bytes[this->name, probename, this->peer] = sum(args[2]->ip_plength - args[4]->tcp_offset);
    @segments[this->name, probename, this->peer] = count();
}
