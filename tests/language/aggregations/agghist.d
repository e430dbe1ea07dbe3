/* args: -q -x agghist */
BEGIN
{
	@["one"] = sum(1); @["three"] = sum(3); @["four"] = sum(4);
	printa(@);
	setopt("aggzoom");
	printa(@);
	exit(0);
}
