/* Scratch memory that a this-> pointer reaches lasts until the probe has finished firing. */
#pragma D option quiet
#pragma D option scratchsize=32
tick-1s { this->p = (int *)alloca(16); *this->p = ++n; }
tick-1s { *(int *)alloca(16) = -1; }
tick-1s { printf("%d\n", *this->p); }
tick-1s /n == 3/ { exit(0); }
