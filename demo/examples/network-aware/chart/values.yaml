controller:
  enabled: true
networkAware:
  enabled: true
