/* args: -x errtags */
BEGIN
{
	printf("größe %s\n", arg0 +
	    1);
}
