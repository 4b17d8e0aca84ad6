/* sample.o is this file as capsweep 0.1.0 compiled it. It has frames and hooks of every kind. */
_Thread_local int own = 1;
int count = 2, *counter = &count;
static const char text[] = "text";
int outside(const char *);

__attribute__((constructor(200))) static void before(void) { count++; }
__attribute__((destructor)) static void after(void) { count--; }
int late_frame(int n) { return n ? outside(text) + n : 0; }
int dynamic_frame(int n) { char a[n]; return outside(a) + own; }
#define TEN(x) x x x x x x x x x x
double long_function(double x) { volatile char a[70000]; TEN(TEN(a[9] = *counter;)) return late_frame(a[9]) + x; }
