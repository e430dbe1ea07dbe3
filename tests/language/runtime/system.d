/* args: -qw */
BEGIN
{
	text = "one; echo two $(echo three)";
	printf("before\n");
	system("echo %s %d | tr a-z A-Z", text, 4);
	printf("after\n");
	exit(0);
}
