# kind creates whatever is in this file. One node needs no network daemon, only the
# configuration in /etc/cni.
apiVersion: v1
kind: ConfigMap
metadata: {name: no-network-daemon, namespace: kube-system}
