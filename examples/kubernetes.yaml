# tampd on Kubernetes: a leader and a standby. docs/containers.md explains it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: tamp
data:
  tamp.yaml: |
    database: {conninfo: "${env:DRUID_DATABASE}"}
    overlord:
      urls: ["${env:OVERLORD}"]
      user: tamp
      password: "${env:DRUID_PASSWORD}"
    listen: 0.0.0.0:9470
    log: {format: json}
    watchConfig: true
    datasourceDir: ../datasources
    embedded: {maxTasks: 1, memory: 1GiB, scratchSize: 20GiB}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: tamp-datasources
data:
  all.yaml: |
    dataSources: ["*"]
    tamp: {shadow: true}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tamp
spec:
  replicas: 2
  selector:
    matchLabels: {app: tamp}
  template:
    metadata:
      labels: {app: tamp}
    spec:
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, fsGroup: 10001, seccompProfile: {type: RuntimeDefault}}
      containers:
        - name: tampd
          image: tamp:0.1.0
          env:
            - {name: TAMP_CONFIG, value: /config/main/tamp.yaml}
            - {name: TMPDIR, value: /scratch}
            - {name: OVERLORD, value: "http://druid-overlord:8081"}
            - name: DRUID_DATABASE
              valueFrom: {secretKeyRef: {name: tamp, key: conninfo}}
            - name: DRUID_PASSWORD
              valueFrom: {secretKeyRef: {name: tamp, key: password}}
          ports:
            - {name: http, containerPort: 9470}
          # A daemon that has lost a server reconnects by itself, so only /livez may restart it.
          livenessProbe:
            httpGet: {path: /livez, port: http}
            periodSeconds: 30
          readinessProbe:
            httpGet: {path: /healthz, port: http}
          resources:
            requests: {cpu: 500m, memory: 1536Mi}
            limits: {memory: 1536Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: main, mountPath: /config/main, readOnly: true}
            - {name: datasources, mountPath: /config/datasources, readOnly: true}
            - {name: scratch, mountPath: /scratch}
      volumes:
        - {name: main, configMap: {name: tamp}}
        - {name: datasources, configMap: {name: tamp-datasources}}
        - {name: scratch, emptyDir: {sizeLimit: 21Gi}}
---
apiVersion: v1
kind: Service
metadata:
  name: tamp
spec:
  selector: {app: tamp}
  # The status page says why a daemon is degraded, so it must stay within reach then.
  publishNotReadyAddresses: true
  ports:
    - {name: http, port: 9470, targetPort: http}
