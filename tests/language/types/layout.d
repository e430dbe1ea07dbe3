#pragma D option quiet

struct padded { char first; long second; short third; };
union either { char bytes[5]; int word; };
struct bits { unsigned low : 4, : 0, high : 30; signed char sign : 2; };
struct outer { char tag; union { int number; struct { short x, y; }; }; struct padded rows[2][3]; };
typedef int (*callback_t)(void *, ...);
enum level { LOW = -1, MIDDLE, HIGH = MIDDLE + 8, };

struct bits b;
struct outer o;

BEGIN
{
	printf("%d %d %d\n", sizeof(struct padded), offsetof(struct padded, third), sizeof(union either));
	printf("%d %d %d\n", sizeof(o), offsetof(struct outer, y), sizeof(o.rows[0]));
	printf("%d %d %d %d\n", sizeof(b), sizeof(callback_t), sizeof(int *[3]), sizeof(int (*)[3]));
	printf("%d %d %d\n", LOW, MIDDLE, HIGH);
	b.low = 17; b.high = -1; b.sign = 3;
	printf("%d %x %d\n", b.low, b.high, b.sign);
	o.number = 0x20001; o.rows[1][2].third = 9;
	printf("%d %d %d\n", o.x, o.y, (*(o.rows[1] + 2)).third);
	printf("%d\n", &o.rows[1][2] - &o.rows[1][0]);
	exit(0);
}
