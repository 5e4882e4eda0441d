apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
port: {{.KubeletPort}}
cgroupDriver: {{.CgroupDriver}}
authentication:
  x509:
    clientCAFile: /etc/kubernetes/ca.crt
# Generating a key in the guest would take many seconds.
tlsCertFile: /etc/kubernetes/kubelet.crt
tlsPrivateKeyFile: /etc/kubernetes/kubelet.key
makeIPTablesUtilChains: false
resolvConf: ""
# Nothing answers there, but without an address every pod gets a warning.
clusterDNS: [10.96.0.10]
featureGates:
{{- range $name, $enabled := .FeatureGates}}
  {{$name}}: {{$enabled}}
{{- end}}

# Emulated CPU time is scarce: wait patiently, and do little in the background.
runtimeRequestTimeout: 10m
volumeStatsAggPeriod: 1h
containerLogMonitorInterval: 10m
imageGCHighThresholdPercent: 100
evictionHard:
  memory.available: 100Mi
crashLoopBackOff:
  maxContainerRestartPeriod: 5s
