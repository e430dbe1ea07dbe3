BEGIN
{
	exit(0);

