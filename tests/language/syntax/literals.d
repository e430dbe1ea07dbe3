#pragma D option quiet

BEGIN
{
	printf("%d %d %d %d\n", 0x1F, 017, 'A', 'ab');
	printf("%d %d %d %d\n", '\n', '\'', '\x7f', '\377');
	printf("%d %d %d %d\n", sizeof(2147483647), sizeof(2147483648), sizeof(0x80000000), sizeof(1l));
	printf("%d %d\n", -1 < 1u, -1 < 1l);
	printf("%d %d\n", 3 * 1000000000, 1 << 40);
	printf("%s|%d\n", "joined " "\x41\101\"\\ \q é", sizeof("four"));
	exit(0);
}
