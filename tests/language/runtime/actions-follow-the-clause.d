/* Actions take effect when the clause is over, so printa() sees all that it aggregated. */
#pragma D option quiet

BEGIN
{
	@n = count();
	printa("%@d\n", @n);
	@n = count();
	clear(@n);
	printa("%@d\n", @n);
	exit(0);
}
