/* args: -q */
/* An aggregation that was empty when printa() ran has not been shown. */
BEGIN /0/ { @late["late"] = count(); }
BEGIN { @shown["shown"] = count(); printa("%s\n", @shown); printa("%s\n", @late); }
BEGIN { @late["late"] = count(); @never["never"] = count(); exit(0); }
