/* args: -q */
BEGIN
{
	@[(char)1, (short)2, 3, 4LL, "five"] = count();
	@ties["b"] = sum(1); @ties["ab"] = sum(1); @ties["a"] = sum(1); @ties[""] = sum(1); @ties["z"] = sum(0);
	exit(0);
}
