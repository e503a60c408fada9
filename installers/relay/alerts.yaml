# Prometheus rules for relays. A job should hold one fleet.
groups:
  - name: ghostlan-relay
    rules:
      - alert: GhostlanRelayDown
        # It was a relay within the last day, whatever its job is called.
        expr: up == 0 and on (job, instance) last_over_time(ghostlan_relay_build_info[1d])
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer. Read its log."
      - alert: GhostlanFleetNearlyFull
        expr: sum by (job) (ghostlan_relay_members) > 0.8 * sum by (job) (ghostlan_relay_max_members)
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 80% of the seats of {{ $labels.job }} are taken. Add a relay."
      - alert: GhostlanRelayRefusesPlayers
        expr: sum by (job, instance) (rate(ghostlan_relay_joins_total{verdict=~"relay_full|too_many_rooms"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} is full. Raise max_members or max_rooms, or add a relay."
      - alert: GhostlanRelayOutOfConnections
        expr: sum by (job, instance) (rate(ghostlan_relay_tls_closed_total{reason="relay_full"}[5m])) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} turns connections away. Raise max_tls_connections."
      - alert: GhostlanRelayOverloaded
        expr: >-
          sum by (job, instance) (rate(ghostlan_relay_drops_total{reason=~"socket_full|send_failed"}[5m]))
          > 0.001 * sum by (job, instance) (rate(ghostlan_relay_packets_total{direction="in"}[5m]))
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} loses over 0.1% of its packets. Give it more cores or larger socket buffers."
      - alert: GhostlanRelayConfigInvalid
        expr: ghostlan_relay_config_valid == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} refused its settings, and may not start again. Run ghostlan-relay --check."
