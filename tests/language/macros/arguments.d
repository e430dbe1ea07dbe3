/* args: -q -- -12 pid "two words" BEG /etc/passwd */
#pragma D option defaultargs

$4IN
{
	printf("%d %s %d\n", $1 * 2, $$1, $2 == $pid);
	printf("%s|%s|%s\n", $$3, $5, $$0);
	printf("%d [%s]\n", $6, $$6);
	exit(0);
}
