/* args: -q */
/* 2, 4, 4, 4, 5, 5, 7, 9 have the mean 5 and the deviation 2. */
BEGIN { v[0] = 2; v[1] = v[2] = v[3] = 4; v[4] = v[5] = 5; v[6] = 7; v[7] = 9; i = 0; }
tick-1ms /i < 8/
{
	@count = count(); @sum = sum(v[i]); @avg = avg(v[i]); @min = min(v[i]); @max = max(-v[i]);
	@stddev = stddev(v[i]); @median = percentile(v[i], 50); @top = percentile(v[i], 100);
	i++;
}
tick-1ms /i == 8/ { exit(0); }
