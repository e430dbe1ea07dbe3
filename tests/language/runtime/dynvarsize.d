/* An element of 8 bytes with a key of 8 bytes: four fit. Deleting one makes room. */
#pragma D option quiet
#pragma D option dynvarsize=64
int64_t a[int64_t];
tick-1ms /n++ < 6/ { a[n] = n; }
tick-1ms /n == 6/
{
	self->t = 1;
	a[2] = 0;
	a[7] = 7;
	printf("%d %d %d %d %d\n", a[4], a[5], a[6], a[7], self->t);
	exit(0);
}
