/* C's integer rules hold at run time, where nothing can be folded. */
#pragma D option quiet

int8_t tiny; uint16_t small; int i, minus; unsigned u; int64_t big, least;
BEGIN
{
	tiny = 127; tiny++; small = 0; small--; i = 2147483647; i += 1;
	printf("%d %d %d\n", tiny, small, i);
	minus = -1; u = 1;
	printf("%d %d %d\n", minus < u, minus < (int64_t)u, u - 2);
	i = -17;
	printf("%d %d %d %d\n", i / 5, i % 5, i >> 2, (unsigned)i >> 28);
	least = 1LL << 63; big = -1;
	printf("%d %d %d\n", least / big, least % big, ~big);
	printf("%d %d %d %d\n", !u, u ^^ minus, u && 0, -u);
	exit(0);
}
