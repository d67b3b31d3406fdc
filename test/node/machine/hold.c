// A stand-in addon: `hold MEBIBYTES` touches that much memory and waits. With no argument it is the pause container.
// `hold MEBIBYTES MILLICORES` fails at once with less than 200 millicores, as an addon that starves would.
// With START_MEBIBYTES in its environment, it first takes that much for two seconds, and gives it back.
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static void quit(int number) { _exit(0); }

static void *touch(const char *mebibytes) {
  long pages = atol(mebibytes) * 256;
  volatile char *block = calloc(pages + 1, 4096);
  while (pages > 0) block[--pages * 4096] = 1;
  return (void *)block;
}

int main(int argc, char **argv) {
  // As process 1 of its container, it would otherwise ignore SIGTERM.
  signal(SIGTERM, quit);
  if (argc > 2 && atol(argv[2]) < 200) return 1;
  if (getenv("START_MEBIBYTES")) {
    void *start = touch(getenv("START_MEBIBYTES"));
    sleep(2);
    free(start);
  }
  if (argc > 1) touch(argv[1]);
  while (1) pause();
}
