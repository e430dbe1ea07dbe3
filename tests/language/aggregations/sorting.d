/* args: -q */
BEGIN
{
	@a["x", 3] = sum(20); @a["y", 1] = sum(30); @a["z", 2] = sum(10);
	@b["x", 3] = sum(2); @b["y", 1] = sum(1); @b["w", 9] = sum(3);
	printa("%s%d=%@d,%@d ", @a, @b); printf("by value\n");
	setopt("aggsortpos", "1");
	printa("%s%d=%@d,%@d ", @a, @b); printf("by the second value\n");
	setopt("aggsortkey");
	printa("%s%d=%@d,%@d ", @a, @b); printf("by key\n");
	setopt("aggsortkeypos", "1");
	printa("%s%d=%@d,%@d ", @a, @b); printf("by the second key\n");
	setopt("aggsortrev");
	printa("%s%d=%@d,%@d ", @a, @b); printf("reversed\n");
	exit(0);
}
