/* args: -q -x aggpack */
BEGIN
{
	@powers["fast"] = quantize(2, 9); @powers["fast"] = quantize(4);
	@powers["slow"] = quantize(16); @powers["slow"] = quantize(64);
	@linear = lquantize(2, 0, 5, 1); @linear = lquantize(9, 0, 5, 1, -1);
	exit(0);
}
