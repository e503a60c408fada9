# A fleet of three relays. docs/relay.md says what to change first.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: ghostlan-relay
spec:
  serviceName: ghostlan-relay
  replicas: 3
  # A room that has moved gets a new second relay before the next one stops.
  minReadySeconds: 30
  selector:
    matchLabels:
      app.kubernetes.io/name: ghostlan-relay
  template:
    metadata:
      labels:
        app.kubernetes.io/name: ghostlan-relay
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9401"
    spec:
      # A relay drains for up to 10 s.
      terminationGracePeriodSeconds: 20
      automountServiceAccountToken: false
      # The variables of a Service of this name would start with GHOSTLAN_RELAY_, as the relay's settings do.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
        sysctls:
          - name: net.ipv4.ip_unprivileged_port_start
            value: "443"
      containers:
        - name: relay
          image: registry.example.net/ghostlan-relay:latest
          args:
            - --strict
            - --listen=:40001
            - --tls-listen=:443
            - --tls-cert=/etc/ghostlan-relay/tls.crt
            - --tls-key=/etc/ghostlan-relay/tls.key
            - --metrics=:9401
          # Host ports keep players' addresses, which the relay needs, and put each relay on a node of its own.
          ports:
            - {name: ghostlan, protocol: UDP, containerPort: 40001, hostPort: 40001}
            - {name: tls, protocol: TCP, containerPort: 443, hostPort: 443}
            - {name: quic, protocol: UDP, containerPort: 443, hostPort: 443}
            - {name: metrics, protocol: TCP, containerPort: 9401}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 10
            timeoutSeconds: 3
          # A limit on CPU would stall every game on the relay.
          resources:
            requests: {cpu: "1", memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: state, mountPath: /var/lib/ghostlan-relay}
            - {name: tls, mountPath: /etc/ghostlan-relay, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: ghostlan-relay-tls
  volumeClaimTemplates:
    - metadata:
        name: state
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 1Gi}
---
# A private room is on two relays, so only one may be away at a time.
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ghostlan-relay
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: ghostlan-relay
---
# From this, external-dns gives each relay a name for its node's public address.
apiVersion: v1
kind: Service
metadata:
  name: ghostlan-relay
  annotations:
    external-dns.kubernetes.io/hostname: relays.example.net
    external-dns.kubernetes.io/endpoints-type: NodeExternalIP
    external-dns.kubernetes.io/ttl: "60"
    # The same, as its older versions spell it.
    external-dns.alpha.kubernetes.io/hostname: relays.example.net
    external-dns.alpha.kubernetes.io/endpoints-type: NodeExternalIP
    external-dns.alpha.kubernetes.io/ttl: "60"
spec:
  clusterIP: None
  # A relay keeps its name while it restarts, so that no resolver remembers that it has none.
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: ghostlan-relay
  ports:
    - {name: ghostlan, protocol: UDP, port: 40001}
---
# The fleet's list, with a target for each replica.
apiVersion: externaldns.k8s.io/v1alpha1
kind: DNSEndpoint
metadata:
  name: ghostlan-relay
spec:
  endpoints:
    - dnsName: _ghostlan._udp.relays.example.net
      recordType: SRV
      recordTTL: 60
      targets:
        - 0 10 40001 ghostlan-relay-0.relays.example.net.
        - 0 10 40001 ghostlan-relay-1.relays.example.net.
        - 0 10 40001 ghostlan-relay-2.relays.example.net.
