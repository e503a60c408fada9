// A Windows LAN game: winsock_game host|guest any|home PORT
// The guest searches by broadcast, then has the host echo by UDP and by TCP.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <winsock2.h>

enum { MAP_SIZE = 4000, TRIES = 40 };

static struct in_addr local;
static int search_port;
static char buffer[MAP_SIZE];

static void check(int ok, const char *what) {
	if (!ok) {
		printf("cannot %s: error %d\n", what, WSAGetLastError());
		exit(1);
	}
}

static SOCKET bound(int type, int port) {
	struct sockaddr_in at = {AF_INET, htons(port), local};
	SOCKET s = socket(AF_INET, type, 0);
	BOOL on = TRUE;
	DWORD milliseconds = type == SOCK_DGRAM ? 500 : 20000;
	setsockopt(s, SOL_SOCKET, SO_BROADCAST, (char *)&on, sizeof on);
	setsockopt(s, SOL_SOCKET, SO_RCVTIMEO, (char *)&milliseconds, sizeof milliseconds);
	check(bind(s, (struct sockaddr *)&at, sizeof at) == 0, "bind");
	return s;
}

static void host(void) {
	SOCKET udp = bound(SOCK_DGRAM, search_port), listener = bound(SOCK_STREAM, search_port + 1);
	check(listen(listener, 4) == 0, "listen");
	printf("hosting on %s\n", inet_ntoa(local));
	struct timeval patience = {120, 0};
	for (;;) {
		fd_set ready = {2, {udp, listener}};
		check(select(0, &ready, NULL, NULL, &patience) > 0, "wait for a guest");
		if (FD_ISSET(listener, &ready)) {
			SOCKET guest = accept(listener, NULL, NULL);
			send(guest, buffer, recv(guest, buffer, sizeof buffer, 0), 0);
			closesocket(guest);
			continue;
		}
		struct sockaddr from;
		int from_size = sizeof from, size = recvfrom(udp, buffer, sizeof buffer, 0, &from, &from_size);
		if (size > 0 && buffer[0] == '?')
			size = sprintf(buffer, "lobby %d", search_port + 1) + 1;
		if (size > 0)
			sendto(udp, buffer, size, 0, &from, from_size);
	}
}

// ask leaves the answer in buffer, and its sender in at.
static int ask(SOCKET s, struct sockaddr_in *at, const char *question, int size, char answer) {
	for (int i = 0; i < TRIES; i++) {
		struct sockaddr_in from;
		int from_size = sizeof from;
		sendto(s, question, size, 0, (struct sockaddr *)at, sizeof *at);
		int got = recvfrom(s, buffer, sizeof buffer, 0, (struct sockaddr *)&from, &from_size);
		if (got > 0 && buffer[0] == answer) {
			*at = from;
			return got;
		}
	}
	return 0;
}

static void guest(void) {
	struct sockaddr_in at = {AF_INET, htons(search_port)};
	at.sin_addr.s_addr = INADDR_BROADCAST;
	int port;
	check(ask(bound(SOCK_DGRAM, 0), &at, "?", 1, 'l') && sscanf(buffer, "lobby %d", &port) == 1, "find a lobby");

	static char map[MAP_SIZE];
	memset(map, 'm', sizeof map);
	check(ask(bound(SOCK_DGRAM, 0), &at, map, sizeof map, 'm') == sizeof map && !memcmp(buffer, map, sizeof map), "join by UDP");

	SOCKET tcp = bound(SOCK_STREAM, 0);
	at.sin_port = htons(port);
	check(connect(tcp, (struct sockaddr *)&at, sizeof at) == 0 && send(tcp, "!", 1, 0) == 1 && recv(tcp, buffer, 1, 0) == 1, "join by TCP");
	printf("joined %s", inet_ntoa(at.sin_addr));
	printf(" from %s\n", inet_ntoa(local));
}

int main(int argc, char **argv) {
	WSADATA data;
	setvbuf(stdout, NULL, _IONBF, 0);
	check(argc == 4 && WSAStartup(MAKEWORD(2, 2), &data) == 0, "start");
	search_port = atoi(argv[3]);
	if (!strcmp(argv[2], "home")) {
		struct hostent *self = gethostname(buffer, sizeof buffer) ? NULL : gethostbyname(buffer);
		check(self != NULL, "find this PC's address");
		memcpy(&local, self->h_addr, sizeof local);
	}
	strcmp(argv[1], "host") ? guest() : host();
}
