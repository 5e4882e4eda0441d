nodeConfig:
  pools:
  - {name: web, cpusPerNUMANode: 2, maxCPUsPerNUMANode: 4}
  reclaimed: true
