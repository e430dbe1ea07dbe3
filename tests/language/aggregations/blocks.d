/* args: -q -x encoding=utf8 */
BEGIN
{
	@ = quantize(1); @ = quantize(2, 6);
	printa(@);
	setopt("aggpack");
	printa(@);
	exit(0);
}
