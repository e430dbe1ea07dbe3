/* args: -q */
BEGIN
{
	@[1] = sum(100); @[2] = sum(400); @[3] = sum(300); @[4] = sum(200);
	trunc(@, 3); printa("%d=%@d ", @); printf("the greatest three\n");
	trunc(@, -2); printa("%d=%@d ", @); printf("the least two of those\n");
	normalize(@, 100); printa("%d=%@d ", @); printf("normalized\n");
	denormalize(@); printa("%d=%@d ", @); printf("denormalized\n");
	clear(@); printa("%d=%@d ", @); printf("cleared\n");
	trunc(@); printa("%d=%@d ", @); printf("emptied\n");

	@least = min(5); clear(@least); printa("%@d ", @least);
}

BEGIN
{
	@least = min(7); printa("%@d after a clear\n", @least);
	exit(0);
}
