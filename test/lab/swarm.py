"""A private BitTorrent DHT of libtorrent nodes: one on UDP 6881 of each address given.

It prints "ready" once every node knows enough others to lead a lookup.
"""

import signal
import sys
import time

import libtorrent

PORT = 6881
BUCKET = 8


def start(address: str) -> libtorrent.session:
    return libtorrent.session(
        {
            "listen_interfaces": f"{address}:{PORT}",
            "dht_bootstrap_nodes": "",  # the default names a public router
            "enable_upnp": False,
            "enable_natpmp": False,
            "enable_lsd": False,
            # The lab's nodes share one /24 of reserved addresses, which libtorrent would distrust.
            "dht_restrict_routing_ips": False,
            "dht_restrict_search_ips": False,
            "dht_ignore_dark_internet": False,
            "aio_threads": 1,
            "hashing_threads": 1,
        }
    )


def known_nodes(session: libtorrent.session) -> int:
    session.post_dht_stats()
    session.wait_for_alert(100)
    for alert in session.pop_alerts():
        if isinstance(alert, libtorrent.dht_stats_alert):
            return sum(bucket["num_nodes"] for bucket in alert.routing_table)
    return 0


def main(addresses: list[str]) -> None:
    sessions = {address: start(address) for address in addresses}
    enough = min(len(addresses) - 1, BUCKET)
    lonely = addresses
    for _ in range(100):
        time.sleep(0.1)
        for address in lonely:
            for other in addresses:
                if other != address:
                    sessions[address].add_dht_node((other, PORT))
        time.sleep(0.1)
        lonely = [address for address in lonely if known_nodes(sessions[address]) < enough]
        if not lonely:
            print("ready", flush=True)
            signal.pause()
    sys.exit(f"these nodes found too few others: {lonely}")


if __name__ == "__main__":
    main(sys.argv[1:])
