/* args: -qw */
BEGIN { raise(9); stop(); printf("still here\n"); exit(0); }
