#pragma D option quiet

tick-1s /n++ < 4/
{
	if (n % 2) {
		printf("%d is odd", n);
	} else if (n == 2) {
		printf("two");
	} else {
		printf("%s", n > 3 ? "many" : "few");
	}
	printf("\n");
}
tick-1s /n == 4/ { exit(0); }
