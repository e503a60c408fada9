# Each alert fires for the relay that is ill, and none for the one that is well.
rule_files: [alerts.yaml]
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="relays", instance="ill"}', values: 1x5 0x25}
      - {series: 'ghostlan_relay_build_info{job="relays", instance="ill", version="1"}', values: 1x5}
      - {series: 'ghostlan_relay_members{job="relays", instance="ill", kind="ghostlan"}', values: 70x30}
      - {series: 'ghostlan_relay_members{job="relays", instance="ill", kind="plain"}', values: 11x30}
      - {series: 'ghostlan_relay_max_members{job="relays", instance="ill"}', values: 100x30}
      - {series: 'ghostlan_relay_joins_total{job="relays", instance="ill", verdict="too_many_rooms"}', values: 0+1x30}
      - {series: 'ghostlan_relay_tls_closed_total{job="relays", instance="ill", reason="relay_full"}', values: 0+1x30}
      - {series: 'ghostlan_relay_packets_total{job="relays", instance="ill", direction="in"}', values: 0+10000x30}
      - {series: 'ghostlan_relay_drops_total{job="relays", instance="ill", reason="socket_full"}', values: 0+20x30}
      - {series: 'ghostlan_relay_config_valid{job="relays", instance="ill"}', values: 0x30}
      - {series: 'up{job="others", instance="well"}', values: 1x30}
      - {series: 'ghostlan_relay_build_info{job="others", instance="well", version="1"}', values: 1x30}
      - {series: 'ghostlan_relay_members{job="others", instance="well", kind="ghostlan"}', values: 70x30}
      - {series: 'ghostlan_relay_members{job="others", instance="well", kind="plain"}', values: 9x30}
      - {series: 'ghostlan_relay_max_members{job="others", instance="well"}', values: 100x30}
      - {series: 'ghostlan_relay_joins_total{job="others", instance="well", verdict="wrong_token"}', values: 0+1x30}
      - {series: 'ghostlan_relay_tls_closed_total{job="others", instance="well", reason="timed_out"}', values: 0+1x30}
      - {series: 'ghostlan_relay_packets_total{job="others", instance="well", direction="in"}', values: 0+10000x30}
      - {series: 'ghostlan_relay_drops_total{job="others", instance="well", reason="socket_full"}', values: 0+5x30}
      - {series: 'ghostlan_relay_config_valid{job="others", instance="well"}', values: 1x30}
      - {series: 'up{job="others", instance="no-relay"}', values: 0x30}
    alert_rule_test:
      - alertname: GhostlanRelayDown
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: relays, instance: ill, severity: critical}
            exp_annotations: {summary: "ill does not answer. Read its log."}
      - alertname: GhostlanFleetNearlyFull
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: relays, severity: warning}
            exp_annotations: {summary: "Over 80% of the seats of relays are taken. Add a relay."}
      - alertname: GhostlanRelayRefusesPlayers
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: relays, instance: ill, severity: warning}
            exp_annotations: {summary: "ill is full. Raise max_members or max_rooms, or add a relay."}
      - alertname: GhostlanRelayOutOfConnections
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: relays, instance: ill, severity: warning}
            exp_annotations: {summary: "ill turns connections away. Raise max_tls_connections."}
      - alertname: GhostlanRelayOverloaded
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: relays, instance: ill, severity: critical}
            exp_annotations: {summary: "ill loses over 0.1% of its packets. Give it more cores or larger socket buffers."}
      - alertname: GhostlanRelayConfigInvalid
        eval_time: 25m
        exp_alerts:
          - exp_labels: {job: relays, instance: ill, severity: warning}
            exp_annotations: {summary: "ill refused its settings, and may not start again. Run ghostlan-relay --check."}
