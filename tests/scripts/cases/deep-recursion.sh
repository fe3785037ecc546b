#!/bin/bash
# before: ulimit -s 100000
cat >deep.c <<'END'
int main(void) { volatile char big[50 << 20]; big[0] = 0; return big[0]; }
END
cc -o deep deep.c && ./deep && echo survived
rm deep
