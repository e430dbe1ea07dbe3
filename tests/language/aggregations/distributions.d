/* args: -q */
BEGIN
{
	@powers = quantize(-3); @powers = quantize(0, 2); @powers = quantize(7, 5);
	@linear["both ends"] = lquantize(-1, 0, 30, 10); @linear["both ends"] = lquantize(30, 0, 30, 10, 3);
	@linear["inside"] = lquantize(19, 0, 30, 10);
	@log = llquantize(3, 10, 1, 2, 5); @log = llquantize(45, 10, 1, 2, 5); @log = llquantize(1000, 10, 1, 2, 5, 2);
	@mixed = quantize(1, -10); @mixed = quantize(2, 30);
	@negative = quantize(1, -1);
	exit(0);
}
