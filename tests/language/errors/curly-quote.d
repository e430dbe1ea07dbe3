BEGIN /execname == “bash”/ { exit(0); }
