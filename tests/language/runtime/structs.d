#pragma D option quiet

struct job { int id; string name; unsigned level : 3; int delta : 4; short part[2]; };
struct job jobs[string], copy;
self struct job mine;
BEGIN
{
	jobs["a"].id = 7; jobs["a"].name = "build"; jobs["a"].part[1] = -2;
	printf("%d %d\n", jobs["a"].level = 9, jobs["a"].delta = 15);
	self->mine = jobs["a"];
	self->mine.id++;
	copy = self->mine;
	printf("%d %d %s %d\n", jobs["a"].id, copy.id, copy.name, copy.part[1]);
	jobs["a"] = 0;
	jobs["b"].level = 1;
	printf("%d %d '%s'\n", jobs["a"].id, jobs["b"].id, jobs["b"].name);
	seen[copy] = 5;
	printf("%d\n", seen[self->mine]);
	exit(0);
}
