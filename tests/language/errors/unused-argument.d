/* args: -- 1 2 */
BEGIN { exit($1); }
