// The benchmarks' games and file copies. It is in C so that no runtime's
// threads and timers stand between the clock and the tunnels.
//
//   load serve                   echoes UDP, and swallows TCP
//   load ping COUNT TARGET...    a line for each target: median and 99th percentile in us, and losses
//   load flood SECONDS TARGET    echoed datagrams a second
//   load copy SECONDS TARGET     bytes a second
//
// A TARGET is PID/ADDRESS: that address, reached from the network of that process.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum { DATAGRAM = 200, IN_FLIGHT = 64, PAUSE_US = 1000, GIVE_UP_US = 200000, MAX_TARGETS = 16 };

static char block[128 << 10];

static double seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec / 1e9;
}

static int bound(int type) {
  struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = htons(PORT)};
  int fd = socket(AF_INET, type, 0);
  if (bind(fd, (struct sockaddr *)&any, sizeof any)) err(1, "bind");
  return fd;
}

static int connected(const char *target, int type) {
  int pid;
  char address[16], path[64];
  if (sscanf(target, "%d/%15s", &pid, address) != 2) errx(2, "bad target %s", target);
  snprintf(path, sizeof path, "/proc/%d/ns/net", pid);
  if (setns(open(path, O_RDONLY), CLONE_NEWNET)) err(1, "%s", path);
  struct sockaddr_in to = {.sin_family = AF_INET, .sin_port = htons(PORT), .sin_addr.s_addr = inet_addr(address)};
  int fd = socket(AF_INET, type, 0);
  if (connect(fd, (struct sockaddr *)&to, sizeof to)) err(1, "%s", target);
  struct timeval limit = {.tv_usec = GIVE_UP_US};
  if (type == SOCK_DGRAM) setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  return fd;
}

static void serve(void) {
  int udp = bound(SOCK_DGRAM), tcp = bound(SOCK_STREAM);
  if (listen(tcp, 8)) err(1, "listen");
  puts("serving");
  fflush(stdout);
  if (fork() == 0) {
    for (int copy; (copy = accept(tcp, NULL, NULL)) >= 0; close(copy))
      while (read(copy, block, sizeof block) > 0) {}
    err(1, "accept");
  }
  for (;;) {
    struct sockaddr_in from;
    socklen_t size = sizeof from;
    ssize_t n = recvfrom(udp, block, sizeof block, 0, (struct sockaddr *)&from, &size);
    if (n < 0) err(1, "recvfrom");
    sendto(udp, block, n, 0, (struct sockaddr *)&from, size);
  }
}

// A lost datagram counts as the time that was spent waiting for it.
static double round_trip(int fd, int number, int *lost) {
  int datagram[DATAGRAM / sizeof(int)] = {number};
  double start = seconds();
  send(fd, datagram, DATAGRAM, 0);
  ssize_t n;
  while ((n = recv(fd, datagram, DATAGRAM, 0)) >= 0 && datagram[0] != number) {}
  *lost += n < 0;
  return (seconds() - start) * 1e6;
}

static int ascending(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return x < y ? -1 : x > y;
}

// Each round visits every target once, in a new order, so that the machine's drift hits all alike.
static void ping(int rounds, int count, char **names) {
  struct { int fd, lost; double *times; } targets[MAX_TARGETS] = {0};
  int order[MAX_TARGETS] = {0};
  if (count > MAX_TARGETS) errx(2, "too many targets");
  for (int t = 0; t < count; t++) {
    targets[t].fd = connected(names[t], SOCK_DGRAM);
    targets[t].times = calloc(rounds, sizeof(double));
  }
  for (int round = 0; round < rounds; round++) {
    for (int t = 0; t < count; t++) {
      int place = random() % (t + 1);
      order[t] = order[place];
      order[place] = t;
    }
    for (int turn = 0; turn < count; turn++) {
      int t = order[turn];
      targets[t].times[round] = round_trip(targets[t].fd, round, &targets[t].lost);
      usleep(PAUSE_US);
    }
  }
  for (int t = 0; t < count; t++) {
    qsort(targets[t].times, rounds, sizeof(double), ascending);
    printf("%f %f %d\n", targets[t].times[rounds / 2], targets[t].times[rounds * 99 / 100], targets[t].lost);
  }
}

static void flood(double span, int fd) {
  long echoed = 0;
  int unanswered = 0;
  double start = seconds();
  while (seconds() < start + span) {
    for (; unanswered < IN_FLIGHT; unanswered++) send(fd, block, DATAGRAM, 0);
    if (recv(fd, block, DATAGRAM, 0) == DATAGRAM) {
      echoed++;
      unanswered--;
    } else {
      unanswered = 0;
    }
  }
  printf("%f\n", echoed / (seconds() - start));
}

// The clock stops when the receiver has read everything and hung up.
static void copy(double span, int fd) {
  double bytes = 0, start = seconds();
  while (seconds() < start + span) {
    ssize_t n = write(fd, block, sizeof block);
    if (n < 0) err(1, "write");
    bytes += n;
  }
  if (shutdown(fd, SHUT_WR) || read(fd, block, 1) != 0) err(1, "the end of the copy");
  printf("%f\n", bytes / (seconds() - start));
}

int main(int argc, char **argv) {
  if (argc == 2 && !strcmp(argv[1], "serve")) serve();
  else if (argc >= 4 && !strcmp(argv[1], "ping")) ping(atoi(argv[2]), argc - 3, argv + 3);
  else if (argc == 4 && !strcmp(argv[1], "flood")) flood(atof(argv[2]), connected(argv[3], SOCK_DGRAM));
  else if (argc == 4 && !strcmp(argv[1], "copy")) copy(atof(argv[2]), connected(argv[3], SOCK_STREAM));
  else errx(2, "see the top of load.c for the usage");
}
