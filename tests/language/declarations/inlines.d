#pragma D option quiet

inline int PAGE = 1 << 12;
inline long pages[long bytes] = (bytes + PAGE - 1) / PAGE;
inline long both[long bytes, long PAGE] = pages[bytes] + PAGE;
inline string where = strjoin("in ", probename);
inline unsigned char low[int value] = value;
char page[PAGE];

BEGIN
{
	bytes = 1;
	printf("%d %d %d\n", pages[4097], both[bytes, 10], sizeof(page));
	printf("%s %d\n", where, low[0x1ff]);
	printf("%d %d %d %s\n", ENOENT, SIGKILL, O_CREAT, tcp_state_string[TCP_STATE_LISTEN]);
	exit(0);
}
