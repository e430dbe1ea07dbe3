/* Operands are variables, so nothing here is folded. */
#pragma D option quiet

BEGIN
{
	one = 1; two = 2; three = 3;
	printf("%d %d %d\n", one + two * three, (one + two) * three, three - two - one);
	printf("%d %d\n", one << two + one, one | two ^ three & one);
	printf("%d %d\n", one < two == two < three, three & two == two);
	printf("%d %d\n", one || one ^^ one, one ^^ one && !one);
	printf("%d\n", !one ? 10 : two == 2 ? 20 : 30);
	a = b = two += three;
	printf("%d %d %d\n", a, b, (a++, a++, a));
	exit(0)
}
