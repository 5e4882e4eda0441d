{{- if (.Values.controller).enabled }}
{{- $values := .Values.controller }}
{{- $name := include "dranuma.controller.fullname" . }}
{{- if eq (int $values.webhookPort) (int $values.httpPort) }}{{ fail "controller.webhookPort and controller.httpPort must differ" }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ $values.replicas }}
  selector:
    matchLabels:
      {{- include "dranuma.controller.selectorLabels" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "dranuma.controller.selectorLabels" . | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with $values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      enableServiceLinks: false
      {{- with merge (pick $values "priorityClassName" "nodeSelector" "tolerations" "affinity") (pick .Values "imagePullSecrets") }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels:
            {{- include "dranuma.controller.selectorLabels" . | nindent 12 }}
      securityContext:
        {{- include "dranuma.restrictedPod" . | nindent 8 }}
      containers:
      - name: controller
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/usr/bin/dranuma]
        args:
        - controller
        - --name={{ $name }}
        - --namespace={{ .Release.Namespace }}
        - --node-allocatable-mapping={{ include "dranuma.controller.mapping" . }}
        - --webhook-address=:{{ $values.webhookPort }}
        - --http-address=:{{ $values.httpPort }}
        {{- if $values.certManager.enabled }}
        - --cert-dir=/etc/dranuma/tls
        {{- end }}
        {{- if include "dranuma.network.enabled" . }}
        {{- $network := .Values.networkAware }}
        - --network-aware
        - --network-timeout={{ $network.timeout }}
        - {{ printf "--network-topology=%s" $network.topology.name | quote }}
        - --network-topology-namespace={{ $network.topology.namespace }}
        - {{ printf "--network-weights=%s" $network.topology.weights | quote }}
        {{- end }}
        - --logging-format={{ .Values.logging.format }}
        - -v={{ .Values.logging.level }}
        {{- range $values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- with $values.extraEnv }}
        env:
          {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - name: webhook
          containerPort: {{ $values.webhookPort }}
        - name: http
          containerPort: {{ $values.httpPort }}
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 2
          timeoutSeconds: 10
          failureThreshold: 150
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 30
          timeoutSeconds: 15
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 5
          timeoutSeconds: 10
        # Keep serving for a moment, because the API server calls a terminating pod
        # until the Service has dropped it.
        lifecycle:
          preStop:
            sleep: {seconds: 5}
        terminationMessagePolicy: FallbackToLogsOnError
        {{- with $values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
      {{- if $values.certManager.enabled }}
        volumeMounts:
        - {name: tls, mountPath: /etc/dranuma/tls, readOnly: true}
      volumes:
      - name: tls
        secret:
          secretName: {{ $name }}-tls
      {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    {{- include "dranuma.controller.selectorLabels" . | nindent 4 }}
  ports:
  - name: webhook
    port: {{ $values.webhookPort }}
    targetPort: webhook
{{- if gt (int $values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "dranuma.controller.metadata" . | nindent 2 }}
  namespace: {{ .Release.Namespace }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "dranuma.controller.selectorLabels" . | nindent 6 }}
{{- end }}
{{- end }}
