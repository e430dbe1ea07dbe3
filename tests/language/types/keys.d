/* A small first key does not narrow the later ones, unless the array was declared. */
#pragma D option quiet

int declared[int];

BEGIN
{
	inferred[0] = 1; inferred[1 << 32] = 2;
	declared[0] = 1; declared[1 << 32] = 2;
	printf("%d %d\n", inferred[0], declared[0]);
	total += 5000000000;
	printf("%d\n", total);
	exit(0);
}
