/* An undeclared variable takes the widest integer assigned to it. A declared one keeps its type. */
#pragma D option quiet
int declared;
BEGIN
{
    self->t = 0; copy = 0; total = 0; by_key[1] = 0; declared = 0; small = (char)1;
    printf("%d %d %d %d %d %d\n", sizeof (self->t), sizeof (copy), sizeof (total),
        sizeof (by_key[1]), sizeof (declared), sizeof (small));
}
BEGIN /0/ { copy = self->t; small = 2; }
BEGIN
{
    self->t = 0x100000001; total += self->t; by_key[1] = self->t; declared = self->t;
    printf("%x %x %x %x\n", self->t, total, by_key[1], declared);
    exit(0);
}
