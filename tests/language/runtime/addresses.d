#pragma D option quiet

BEGIN
{
	this->four = (uint32_t *)alloca(4);
	*this->four = htonl(0x0a00fe07);
	printf("%s %s\n", inet_ntoa(this->four), inet_ntop(AF_INET, this->four));
	this->six = (uint16_t *)alloca(16);
	printf("%s\n", inet_ntop(AF_INET6, this->six));
	this->six[0] = htons(0x2001); this->six[1] = htons(0xdb8); this->six[4] = htons(1);
	printf("%s\n", inet_ntop(AF_INET6, this->six));
	printf("%s\n", link_ntop(ARPHRD_ETHER, this->six));
	this->six[0] = this->six[1] = this->six[4] = 0;
	this->six[5] = 0xffff;
	bcopy(this->four, &this->six[6], 4);
	printf("%s %s\n", inet_ntoa6(this->six), inet_ntoa6(this->six, 1));
	printf("%x %x %d:%d\n", ntohs(0x1234), ntohll(1), getmajor(0x800011), getminor(0x800011));
	exit(0);
}
