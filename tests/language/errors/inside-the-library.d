BEGIN { trace(curpsinfo->pr_nlwp); }
