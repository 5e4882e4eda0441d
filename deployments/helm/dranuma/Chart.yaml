apiVersion: v2
name: dranuma
description: A DRA driver that gives a pod exclusive CPUs, NUMA-local memory and hugepages from one ResourceClaim
type: application
version: 0.1.0
appVersion: "0.1.0"
# The "-0" admits versions with a vendor's suffix, which SemVer reads as pre-releases.
kubeVersion: ">=1.34.0-0"
keywords: [dra, numa, cpu, memory, hugepages]
