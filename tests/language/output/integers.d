/* args: -q */
BEGIN
{
	printf("[%5d] [%-5d] [%05d] [%+d] [% d] [%.3d] [%'d]\n", 42, 42, -42, 42, 42, 42, -1234005);
	printf("[%x] [%#X] [%#o] [%u] [%?x]\n", -1, 255, 8, (short)-1, 10);
	printf("[%d] [%i] [%d]\n", -1ULL, -1ULL, (char)-1);
	printf("[%*d] [%*d] [%p] [%a] 100%%\n", 4, 1, -4, 1, (void *)0xbeef, 0xbeef);
	exit(0);
}
