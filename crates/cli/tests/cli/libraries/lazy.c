/* A library whose one function needs what plugin.c has, and does not say so. */
int work(void);
int lazy(void) { return work(); }
