/* args: -q */
BEGIN
{
	printf("[%6s] [%-6s] [%.2s] [%.0s] [%*.*s]\n", "abc", "abc", "abc", "abc", 3, 1, "abc");
	printf("[%c] [%3c] [%C] [%S]\n", 'a', 'b', '\n', "tab\t\"quote\" \033");
	exit(0);
}
