/* Operands run from left to right, and each keeps the value that it had then. */
#pragma D option quiet

BEGIN
{
	n = 1;
	printf("%d %d %d\n", n, n++, n);
	printf("%d\n", n + (n = 10));
	n += n++;
	printf("%d\n", n);
	k = 0;
	a[k++] += 5;
	printf("%d %d\n", k, a[0]);
	k == 1 || k++;
	k == 0 && k++;
	printf("%d\n", k);
	s = "old";
	printf("%s %s\n", s, s = "new");
	exit(0);
}
