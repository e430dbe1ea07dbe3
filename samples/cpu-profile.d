/* Where CPU time goes: kernel and user stacks, sampled 99 times a second on each CPU. */

#pragma D option quiet
#pragma D option stackframes=100
#pragma D option ustackframes=100

/* With a string size, ustack() has interpreted frames too. */
profile-99 /pid != 0/ { @samples[stack(), ustack(0, 1)] = count(); }
