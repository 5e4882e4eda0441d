{{- $paths := .Values.hostPaths }}
{{- $registrar := printf "%s/plugins_registry" $paths.kubeletRoot }}
{{- $quiet := (.Values.quiet).enabled }}
{{- $provisions := (.Values.nodeConfig | default dict).hugepages }}
{{- range .Values.nodeGroups }}{{ $provisions = or $provisions .nodeConfig.hugepages }}{{ end }}
{{- if has $paths.hookDir (list "/usr" "/usr/bin" $paths.runDir $paths.cdiRoot) }}
{{- fail (printf "hostPaths.hookDir: the daemon's container has another use for %s; choose a directory such as /opt/dranuma/bin" $paths.hookDir) }}
{{- end }}
{{- $plugins := printf "%s/plugins" $paths.kubeletRoot -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "dranuma.fullname" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "dranuma.labels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      {{- include "dranuma.selectorLabels" . | nindent 6 }}
  {{- if .Values.retire }}
  # A retiring daemon is not ready while its node has claims, and must not hold up
  # the rollout to other nodes.
  updateStrategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 0, maxUnavailable: 100%}
  {{- else }}
  updateStrategy:
    {{- ternary (pick .Values.updateStrategy "type") .Values.updateStrategy (eq .Values.updateStrategy.type "OnDelete") | toYaml | nindent 4 }}
  {{- end }}
  template:
    metadata:
      labels:
        {{- include "dranuma.selectorLabels" . | nindent 8 }}
        {{- with .Values.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "dranuma.fullname" . }}
      enableServiceLinks: false
      {{- with pick .Values "priorityClassName" "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      containers:
      - name: node
        image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
        imagePullPolicy: {{ .Values.image.pullPolicy }}
        command: [/usr/bin/dranuma]
        args:
        - node
        - --partitions={{ .Values.partitions }}
        - --retire={{ .Values.retire }}
        {{- if $quiet }}
        - --tuning
        {{- end }}
        {{- if include "dranuma.network.enabled" . }}
        - --network-aware
        {{- end }}
        - --http-address=:{{ .Values.httpPort }}
        - --logging-format={{ .Values.logging.format }}
        - -v={{ .Values.logging.level }}
        {{- range .Values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef:
              fieldPath: spec.nodeName
        # Paths are environment variables, not flags, so that "dranuma doctor" finds them
        # when it is run in this container.
        - {name: CONFIG, value: /etc/dranuma/config.yaml}
        - {name: NODE_GROUPS, value: /etc/dranuma/groups.yaml}
        - {name: HOST_ROOT, value: /host}
        - {name: KUBELET_ROOT, value: /host/kubelet}
        - {name: KUBELET_REGISTRAR_DIRECTORY_PATH, value: {{ quote $registrar }}}
        - {name: KUBELET_PLUGINS_DIRECTORY_PATH, value: {{ quote $plugins }}}
        - {name: CDI_ROOT, value: {{ quote $paths.cdiRoot }}}
        - {name: NRI_SOCKET, value: {{ quote $paths.nriSocket }}}
        - {name: RUN_DIR, value: {{ quote $paths.runDir }}}
        {{- with $paths.hookDir }}
        - {name: HOOK_DIR, value: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - name: http
          containerPort: {{ .Values.httpPort }}
        # The probes allow a long time, because restarting a daemon that is only slow
        # would not help a busy node.
        startupProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 5
          timeoutSeconds: 15
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: http}
          periodSeconds: 60
          timeoutSeconds: 30
          failureThreshold: 5
        readinessProbe:
          httpGet: {path: /readyz, port: http}
          periodSeconds: 15
          timeoutSeconds: 15
        # This makes the cause of a failed preflight check show in "kubectl describe pod".
        terminationMessagePolicy: FallbackToLogsOnError
        {{- with .Values.resources }}
        resources:
          {{- toYaml . | nindent 10 }}
        {{- end }}
        securityContext:
          # Root owns the cgroup files and the sockets, so only partitions and
          # tuning need a capability.
          runAsUser: 0
          runAsGroup: 0
          privileged: false
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
            {{- with compact (list (and .Values.partitions "SYS_ADMIN") (and $quiet "SYS_PTRACE")) }}
            add: [{{ join ", " . }}]
            {{- end }}
          {{- if $quiet }}
          # The daemon reaches irqbalance through /proc/1/root, which takes SYS_PTRACE, and
          # which the runtime's default profile forbids.
          appArmorProfile:
            type: Unconfined
          {{- end }}
          seccompProfile:
            type: RuntimeDefault
          # The default SELinux type of a container may not write to host directories.
          seLinuxOptions:
            type: spc_t
        volumeMounts:
        - {name: config, mountPath: /etc/dranuma, readOnly: true}
        - {name: sys, mountPath: /host/sys, readOnly: true}
        - {name: cgroup, mountPath: /host/sys/fs/cgroup}
        {{- if $provisions }}
        - {name: numa-nodes, mountPath: /host/sys/devices/system/node}
        {{- end }}
        # The socket's directory is mounted, because an upgraded systemd makes a new socket.
        - {name: systemd, mountPath: /host/run/systemd, readOnly: true}
        {{- if $quiet }}
        - {name: proc, mountPath: /host/proc, readOnly: true}
        - {name: irq, mountPath: /host/proc/irq}
        - {name: cpus, mountPath: /host/sys/devices/system/cpu}
        {{- else }}
        - {name: meminfo, mountPath: /host/proc/meminfo, readOnly: true}
        - {name: stat, mountPath: /host/proc/stat, readOnly: true}
        # The runtime drops the host's noexec flag from a volume, so only this file tells
        # the daemon whether the host can run the hook.
        - {name: mountinfo, mountPath: /host/proc/1/mountinfo, readOnly: true}
        {{- end }}
        # The daemon uses only the state files of the kubelet's CPU and memory
        # managers, pki/kubelet.crt and pod-resources/kubelet.sock, but these files
        # cannot be mounted alone: the runtime would create a directory in place
        # of a missing one, and the kubelet replaces them by renaming. So the
        # directory is mounted, with other pods' volumes covered up. Propagation
        # lets the kubelet's unmounts of those volumes take effect here too.
        - {name: kubelet-root, mountPath: /host/kubelet, readOnly: true, mountPropagation: HostToContainer}
        - {name: empty, mountPath: /host/kubelet/pods, readOnly: true}
        - {name: empty, mountPath: /host/kubelet/plugins, readOnly: true}
        # The daemon gives the kubelet and the runtime paths inside these directories,
        # so each is mounted at the same path as on the host.
        - {name: registrar, mountPath: {{ quote $registrar }}}
        - {name: plugin, mountPath: {{ printf "%s/dra.numa" $plugins | quote }}}
        - {name: run, mountPath: {{ quote $paths.runDir }}}
        - {name: cdi, mountPath: {{ quote $paths.cdiRoot }}}
        {{- with $paths.hookDir }}
        - {name: hook, mountPath: {{ quote . }}}
        {{- end }}
        # The socket's directory is mounted, because a restarted runtime makes a new socket.
        - {name: nri, mountPath: {{ dir $paths.nriSocket | quote }}, readOnly: true}
      volumes:
      - name: config
        configMap:
          name: {{ include "dranuma.fullname" . }}
      - name: sys
        hostPath: {path: /sys, type: Directory}
      - name: cgroup
        hostPath: {path: /sys/fs/cgroup, type: Directory}
      {{- if $provisions }}
      - name: numa-nodes
        hostPath: {path: /sys/devices/system/node, type: Directory}
      {{- end }}
      - name: systemd
        hostPath: {path: /run/systemd, type: DirectoryOrCreate}
      {{- if $quiet }}
      - name: proc
        hostPath: {path: /proc, type: Directory}
      - name: irq
        hostPath: {path: /proc/irq, type: Directory}
      - name: cpus
        hostPath: {path: /sys/devices/system/cpu, type: Directory}
      {{- else }}
      - name: meminfo
        hostPath: {path: /proc/meminfo, type: File}
      - name: stat
        hostPath: {path: /proc/stat, type: File}
      - name: mountinfo
        hostPath: {path: /proc/1/mountinfo, type: File}
      {{- end }}
      - name: kubelet-root
        hostPath: {path: {{ quote $paths.kubeletRoot }}, type: Directory}
      - name: empty
        emptyDir: {}
      - name: registrar
        hostPath: {path: {{ quote $registrar }}, type: Directory}
      - name: plugin
        hostPath: {path: {{ printf "%s/dra.numa" $plugins | quote }}, type: DirectoryOrCreate}
      - name: run
        hostPath: {path: {{ quote $paths.runDir }}, type: DirectoryOrCreate}
      - name: cdi
        hostPath: {path: {{ quote $paths.cdiRoot }}, type: DirectoryOrCreate}
      {{- with $paths.hookDir }}
      - name: hook
        hostPath: {path: {{ quote . }}, type: DirectoryOrCreate}
      {{- end }}
      # Created if missing, so that a runtime without NRI is reported by the
      # daemon's preflight and not as a failed mount.
      - name: nri
        hostPath: {path: {{ dir $paths.nriSocket | quote }}, type: DirectoryOrCreate}
