struct pair { short a; char b[18]; } pair;

BEGIN { }
BEGIN { trace((char)-1); trace((short)2); trace(3); trace(4LL); trace("five"); trace(6); }
BEGIN { @ = count(); }
BEGIN { pair.a = 0x4142; pair.b[17] = 'z'; trace(pair); }
BEGIN { this->p = (int *)alloca(4); *this->p = 0x216b6f; tracemem(this->p, 4); }
END { printf("end"); }
tick-1s { exit(0); }
