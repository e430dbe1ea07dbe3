#pragma D option quiet

BEGIN
{
	s = "Rewind/The.Tape";
	printf("%s %s %d\n", toupper(s), tolower(s), strlen(s));
	printf("%s|%s|%s\n", substr(s, 7), substr(s, -4, 2), substr(s, 2, -9));
	printf("%d %d %d %d\n", index(s, "e"), index(s, "e", 2), rindex(s, "T"), rindex(s, "T", 10));
	printf("%s %s %s\n", strchr(s, 'T'), strrchr(s, 'T'), strstr(s, "nd"));
	printf("%s %s %s\n", strtok(s, "/."), strtok(NULL, "/."), strtok(NULL, "/."));
	printf("%d\n", strtok(NULL, "/.") == NULL);
	printf("%s %s\n", strtok("a=b c", "="), strtok(NULL, " "));
	printf("%s %s %s\n", basename("/a/b.c/"), dirname("/a/b.c/"), cleanpath("/a/./b/../c//"));
	printf("%s %s %s %s\n", lltostr(-42), lltostr(255, 16), lltostr(8, 8), lltostr(5, 2));
	printf("%d %d %d\n", strtoll(" -12kg"), strtoll("0xfF", 16), strtoll("z", 36));
	printf("%s\n", json("{\"rows\": [{\"id\": 1}, {\"id\": \"two\"}]}", "rows[1].id"));
	exit(0);
}
