#pragma D option quiet

typedef struct { int minutes, seconds; string sign; int unset; } clock_face_t;

translator clock_face_t < long total > {
	minutes = total / 60;
	seconds = total % 60;
	sign = total < 0 ? "-" : "+";
};

translator clock_face_t < string text > {
	minutes = strlen(text);
};

inline clock_face_t *lap = xlate <clock_face_t *> (125);

BEGIN
{
	printf("%d:%d\n", lap->minutes, lap->seconds);
	printf("%d\n", xlate <clock_face_t> ("four").minutes);
	whole = xlate <clock_face_t> (61);
	printf("%s%d:%d %d\n", whole.sign, whole.minutes, whole.seconds, whole.unset);
	exit(0);
}
