#pragma D option quiet
#pragma D option strsize=6
BEGIN
{
	s = strjoin("abcd", "efgh");
	printf("%s %d %s\n", s, s == "abcdefZ", lltostr(123456789));
	s[1] = 'X';
	s[4] = 0;
	printf("%s %c\n", s, s[3]);
	exit(0);
}
