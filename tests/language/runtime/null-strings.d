#pragma D option quiet

self string unset;
string global;
BEGIN
{
	printf("%d %d %d\n", self->unset == NULL, self->unset == "", self->unset < "");
	printf("%d %d\n", global == NULL, global == "");
	printf("%d\n", strstr("abc", "x") == NULL);
	@[self->unset] = count();
	@[""] = count();
	printa("'%s' %@d\n", @);
}
BEGIN { trace(strlen(self->unset)); }
ERROR { printf("fault %d\n", arg4); exit(0); }
