/* args: -q */
enum color { RED = 1, GREEN };
struct shape {
	int zero;
	enum color color;
	char name[8];
	struct { int x; unsigned y : 3; } corner;
	short sides[2];
};

BEGIN
{
	s = (struct shape *)alloca(sizeof (struct shape));
	s->color = GREEN; s->name[0] = 'o'; s->name[1] = 'k';
	s->corner.x = -5; s->corner.y = 6; s->sides[1] = 4;
	print(*s);
	setopt("printsize", "8");
	print(*s);
	exit(0);
}
