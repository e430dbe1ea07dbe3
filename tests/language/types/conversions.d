#pragma D option quiet

unsigned char byte;
short half;
int word;
unsigned int unsigned_word;

BEGIN
{
	byte = 200; half = -2; word = 2000000; unsigned_word = 1;
	printf("promoted %d %d %d\n", byte + byte, -byte, ~byte);
	printf("stored %d\n", byte += 100);
	printf("mixed %u %d\n", half + unsigned_word, half + (long)unsigned_word);
	printf("shifted %d %u\n", half >> 1, (unsigned int)half >> 28);
	printf("remainder %d %d\n", -word % 7, word % -7);
	printf("scaled %d\n", word * 1000000 / 4000000);
	printf("wrapped %d\n", (long)(word * 2000));
	exit(0);
}
