# Set `image`, then: kubectl apply -f daemonset.yaml. docs/containers.md explains each privilege.
apiVersion: v1
kind: Namespace
metadata:
  name: memfloor
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: memfloor
  namespace: memfloor
data:
  memfloor.yaml: |
    host:
      root: /host
    store:
      path: /var/lib/memfloor
    http:
      # On the node's own addresses, IPv4 and IPv6. Other hosts get /healthz and /metrics, and nothing else.
      listen: "[::]:9471"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: memfloor
  namespace: memfloor
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: memfloor
  template:
    metadata:
      labels:
        app.kubernetes.io/name: memfloor
    spec:
      hostPID: true
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      automountServiceAccountToken: false
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: memfloor
          image: registry.example.com/memfloor:latest
          # A pod cannot ask for the host's cgroup namespace, and in another one cgroup paths are relative.
          command: [nsenter, --target=1, --cgroup, memfloord, --config=/etc/memfloor/memfloor.yaml]
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          ports:
            - {name: metrics, containerPort: 9471}
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            # A node that is short of memory is slow, and that is when the agent is needed.
            periodSeconds: 30
            timeoutSeconds: 10
            failureThreshold: 10
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          volumeMounts:
            - {name: config, mountPath: /etc/memfloor, readOnly: true}
            - {name: store, mountPath: /var/lib/memfloor}
            - {name: cgroups, mountPath: /sys/fs/cgroup, readOnly: true}
            - {name: users, mountPath: /host/etc/passwd, readOnly: true}
            - {name: container-logs, mountPath: /host/var/log/containers, readOnly: true}
            - {name: pod-logs, mountPath: /host/var/log/pods, readOnly: true}
      volumes:
        - {name: config, configMap: {name: memfloor}}
        - {name: store, hostPath: {path: /var/lib/memfloor, type: DirectoryOrCreate}}
        - {name: cgroups, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: users, hostPath: {path: /etc/passwd, type: File}}
        - {name: container-logs, hostPath: {path: /var/log/containers, type: Directory}}
        - {name: pod-logs, hostPath: {path: /var/log/pods, type: Directory}}
