# Cairn's agent on every node. Set the image and the server's URL, and then:
#   kubectl apply -f cairn-daemonset.yaml
apiVersion: v1
kind: Namespace
metadata:
  name: cairn
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cairn-agent
  namespace: cairn
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: cairn-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: cairn-agent
    spec:
      hostPID: true
      # The agent learns each container's pod from the node's links to logs, and not from the API.
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: agent
          image: registry.example.com/cairn:0.1.0
          command: [cairn, agent]
          args:
            - --store=/var/lib/cairn
            - --store-size=1G
            - --pyroscope=http://pyroscope.pyroscope.svc:4040
            - --label=host=$(NODE_NAME)
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: CAIRN_CACHE
              value: /var/cache/cairn
            - name: CAIRN_PYROSCOPE_AUTHORIZATION
              valueFrom:
                secretKeyRef:
                  name: cairn-agent
                  key: pyroscope-authorization
                  optional: true
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          resources:
            requests:
              cpu: 20m
              memory: 150Mi
            limits:
              memory: 2Gi
          volumeMounts:
            - name: store
              mountPath: /var/lib/cairn
            - name: cache
              mountPath: /var/cache/cairn
            - name: pod-logs
              mountPath: /var/log/containers
              readOnly: true
      volumes:
        - name: store
          hostPath:
            path: /var/lib/cairn
            type: DirectoryOrCreate
        - name: cache
          hostPath:
            path: /var/cache/cairn
            type: DirectoryOrCreate
        - name: pod-logs
          hostPath:
            path: /var/log/containers
